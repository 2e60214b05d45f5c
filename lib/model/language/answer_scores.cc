#include "model/language/answer_scores.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/status.h"

namespace viva {
namespace {

// The tokens that some answers begin with.
struct AnswerPrefix {
  std::size_t parent = 0;
  std::map<int, std::size_t> children;  // By their last token.
  bool is_answer = false;
  double log_probability = 0;
};

double LogSumOfExponentials(std::span<const float> logits) {
  const float most = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - most);
  return most + std::log(sum);
}

// A trie whose root, the empty prefix, comes first. Each prefix comes after its parent.
class AnswerTrie {
 public:
  // Returns the prefix that is the whole spelling.
  std::size_t Add(std::span<const int> spelling) {
    std::size_t at = 0;
    for (const int token : spelling) {
      const std::size_t parent = at;
      at = prefixes_[parent].children.try_emplace(token, prefixes_.size()).first->second;
      if (at == prefixes_.size()) prefixes_.push_back({.parent = parent});
    }
    prefixes_[at].is_answer = true;
    return at;
  }

  absl::Status Score(TokenTree& tree, TokenTree::Node prompt_end) {
    // Nothing follows a leaf, so the model needs only the other prefixes. This lists them by node.
    std::vector<std::size_t> inner = {0};
    for (TokenTree::Node i = 0; i < std::ssize(inner); ++i) {
      for (const auto& [token, child] : prefixes_[inner[i]].children) {
        if (prefixes_[child].children.empty()) continue;
        tree.Add(prompt_end + i, token);
        inner.push_back(child);
      }
    }
    return tree.Run(prompt_end, [&](TokenTree::Node node, std::span<const float> logits) {
      const AnswerPrefix& prefix = prefixes_[inner[node - prompt_end]];
      const double offset = prefix.log_probability - LogSumOfExponentials(logits);
      for (const auto& [token, child] : prefix.children)
        prefixes_[child].log_probability = offset + logits[token];
    });
  }

  // By prefix, in proportion to the probability of that answer and of no longer one.
  std::vector<double> Weights() const {
    double most = -HUGE_VAL;  // Dividing by the likeliest keeps long answers from all being 0.
    for (const AnswerPrefix& prefix : prefixes_) {
      if (prefix.is_answer) most = std::max(most, prefix.log_probability);
    }
    std::vector<double> weights(prefixes_.size());
    for (std::size_t i = 1; i < prefixes_.size(); ++i) {
      if (!prefixes_[i].is_answer) continue;
      weights[i] = std::exp(prefixes_[i].log_probability - most);
      std::size_t shorter = prefixes_[i].parent;
      while (shorter != 0 && !prefixes_[shorter].is_answer) shorter = prefixes_[shorter].parent;
      weights[shorter] = std::max(0.0, weights[shorter] - weights[i]);
    }
    return weights;
  }

 private:
  std::vector<AnswerPrefix> prefixes_ = std::vector<AnswerPrefix>(1);
};

}  // namespace

absl::StatusOr<std::vector<double>> ScoreAnswers(TokenTree& tree, TokenTree::Node prompt_end,
                                                 std::span<const AnswerSpellings> answers) {
  AnswerTrie trie;
  std::vector<std::vector<std::size_t>> ends(answers.size());
  for (std::size_t i = 0; i < answers.size(); ++i) {
    for (const std::vector<int>& spelling : answers[i]) ends[i].push_back(trie.Add(spelling));
  }
  RETURN_IF_ERROR(trie.Score(tree, prompt_end));
  const std::vector<double> weights = trie.Weights();
  std::vector<double> probabilities(answers.size());
  for (std::size_t i = 0; i < answers.size(); ++i) {
    for (const std::size_t end : ends[i]) probabilities[i] += weights[end];
  }
  const double sum = std::reduce(probabilities.begin(), probabilities.end());
  for (double& probability : probabilities) probability /= sum;
  return probabilities;
}

}  // namespace viva
