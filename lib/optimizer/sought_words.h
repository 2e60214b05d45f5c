#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "exec/query_context.h"

namespace viva {

// Words that a query asks about: a question, a phrase or a label.
struct SoughtWords {
  // Whether a picture that shows what they say makes the condition likelier to hold.
  enum class Effect : std::uint8_t { kUnknown, kHelps, kHinders };

  std::string text;
  Effect effect = Effect::kUnknown;
};

// The distinct words that a condition or a value asks about. They are those that its functions
// declare, and the labels that it compares detections with. This makes no call.
std::vector<SoughtWords> WordsSoughtBy(const ExprPtr& expr, const QueryContext& context);

}  // namespace viva
