#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "model/language/token_tree.h"

namespace viva {

// The ways to write one answer, each as at least one token.
using AnswerSpellings = std::vector<std::vector<int>>;

// For each answer, the probability that the model's reply begins with it and with no longer one,
// given that it begins with any. `prompt_end` is the tree's newest node, and has not been run.
absl::StatusOr<std::vector<double>> ScoreAnswers(TokenTree& tree, TokenTree::Node prompt_end,
                                                 std::span<const AnswerSpellings> answers);

}  // namespace viva
