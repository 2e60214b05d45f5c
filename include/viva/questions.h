#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "viva/expr.h"

// Questions about an image or a clip; see docs/ask.md.

namespace viva {

struct AskOptions {
  std::optional<Expr> choices{};  // A list of texts, such as Value::List{"a helmet", "a cap"}.
  std::optional<double> min_score{};
};

// Whether the answer is yes or, with choices, the likeliest of them.
//
//   Ask(Col("frame"), "Is the gate open?")
inline Expr Ask(const Expr& image, const Expr& question, const AskOptions& options = {}) {
  std::vector<Expr> args = {image, question};
  if (options.choices) args.push_back(options.choices->Named("choices"));
  if (options.min_score) args.push_back(Lit(*options.min_score).Named("min_score"));
  return Call("ask", std::move(args));
}

// A sentence that describes the image, or else the model's reply to the prompt.
inline Expr Caption(const Expr& image) { return Call("caption", {image}); }
inline Expr Caption(const Expr& image, const Expr& prompt) {
  return Call("caption", {image, prompt});
}

}  // namespace viva
