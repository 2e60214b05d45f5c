#pragma once

#include <span>

#include "model/settings.h"

namespace viva {

// Whisper's best next token that keeps its output well formed: a time first, times in pairs
// between phrases, and none before an earlier one. It sets the scores of the others to -infinity.
int ChooseToken(std::span<float> scores, std::span<const int> before,
                const SpeechSettings& settings);

// By the softmax of the scores.
double LogProbability(std::span<const float> scores, int token);

}  // namespace viva
