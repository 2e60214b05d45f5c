#pragma once

#include <string_view>

#include "functions/model_library.h"
#include "functions/models.h"

namespace viva {

inline constexpr std::string_view kSentenceSegment = "get_sentence_segment";

// The cached step: from a block of sound to the cues in it.
absl::StatusOr<LoadedModel> LoadSpeechModel(const ModelPackage& package);

// `name(frame)`: the sentence that the model hears, whatever subtitles there are.
absl::StatusOr<TermPtr> BindSpeechModel(const ModelEntry& model, CallSite site,
                                        const ModelContext& context);

// `get_sentence_segment(frame)`. If each video of the statement's tables has subtitles or no sound,
// the term holds no call, and no model is chosen.
absl::StatusOr<TermPtr> BindSentenceSegment(const CallSite& site, const ModelContext& context);

}  // namespace viva
