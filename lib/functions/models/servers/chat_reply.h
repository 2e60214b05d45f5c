#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "viva/value.h"

// Reads what a server with OpenAI's chat interface has replied.

namespace viva {

struct ChatReply {
  struct Candidate {
    std::string text;
    double probability = 0;
  };
  struct Token {
    Candidate chosen;
    std::vector<Candidate> others;  // The likeliest that were not chosen.
  };

  // Both leave out a model's reasoning.
  std::string text;
  std::vector<Token> tokens;  // Empty if the server gives no probabilities.
  bool is_cut_short = false;  // It reached the limit on tokens.
};

// An error quotes nothing of the body.
absl::StatusOr<ChatReply> ParseChatReply(std::string_view body);

// What the body of an HTTP error says.
std::string ChatErrorMessage(std::string_view body);

// The probability of each choice, as QuestionCalls::probabilities has it. With no choices, they are
// yes and no. It is empty if the reply is none of them.
Value::List ChoiceProbabilities(const ChatReply& reply, std::span<const std::string> choices);

}  // namespace viva
