#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "functions/models/models.h"

// Binds `ask` and `caption` over the cached calls of a model, wherever that model runs.

namespace viva {

inline constexpr std::string_view kQuestionTask = "question_answering";
inline constexpr std::string_view kAsk = "ask";
inline constexpr std::string_view kCaption = "caption";

// What `caption` asks when it is given no prompt.
inline constexpr std::string_view kDefaultCaptionPrompt = "Describe this image in one sentence.";
inline constexpr std::string_view kDefaultClipCaptionPrompt =
    "Describe this video in one sentence.";

// A longer clip is thinned evenly to this many frames.
inline constexpr std::size_t kMostFramesAskedAbout = 8;

// The cached calls of one kind of model. The arguments have been checked:
// - `pictures` is an IMAGE, which may be edited, or a clip (see IsClip) of at least one frame.
// - `question` and `prompt` are TEXT that is not blank, as the user wrote it.
// - `choices` is a TEXT[] of two or more, distinct and sorted, or is empty for yes or no.
// Any of them may vary by row, and may be NULL, for which BindCall makes no call.
struct QuestionCalls {
  // A DOUBLE[] that adds up to 1: the probability of each choice, or of yes and then of no. A model
  // that has an answer but no probabilities gives 1 for that answer and NULL for the others, and
  // `min_score` is then refused.
  absl::StatusOr<ExprPtr> (*probabilities)(const ModelEntry& model, const ExprPtr& pictures,
                                           const ExprPtr& question, const ExprPtr& choices,
                                           const ModelContext& context) = nullptr;
  // TEXT.
  absl::StatusOr<ExprPtr> (*caption)(const ModelEntry& model, const ExprPtr& pictures,
                                     const ExprPtr& prompt, const ModelContext& context) = nullptr;
};

// Call this to initialise a constant. The calls then serve each model of kQuestionTask whose source
// begins with `prefix`, such as "openai://". The longest prefix wins, and packages have "".
bool RegisterQuestionCalls(std::string_view prefix, QuestionCalls calls);

// Binds `ask(image, question [, choices] [, min_score])` and `caption(image [, prompt])`. A model's
// own name is `ask` if it is given a question, and `caption` if not. Without `min_score`, yes needs
// the model's own ModelEntry::min_score, or else one half.
absl::StatusOr<ExprPtr> BindQuestionModel(const ModelEntry& model, CallSite site,
                                          const ModelContext& context);

}  // namespace viva
