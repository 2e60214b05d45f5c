#pragma once

#include <string_view>

#include "functions/models/models.h"

namespace viva {

inline constexpr std::string_view kSentenceSegment = "get_sentence_segment";

// `get_sentence_segment(frame)`. If each video of the statement's tables has subtitles or no sound,
// the expression holds no call, and no model is chosen.
absl::StatusOr<ExprPtr> BindSentenceSegment(const CallSite& site, const ModelContext& context);

}  // namespace viva
