#pragma once

#include <span>
#include <vector>

namespace viva {

// What a Whisper's manifest says. Text tokens lie below `end`, and timestamps from `first_time` on.
struct SpeechSettings {
  int mel_bands = 0;
  int max_tokens = 0;  // In one pass.
  int token_count = 0;
  int start = 0;
  int end = 0;
  int no_speech = 0;
  int first_time = 0;
  std::vector<int> never;      // Suppressed tokens.
  std::vector<int> languages;  // Empty for a model of one language, which has no `transcribe`.
  int transcribe = 0;
};

// Whisper's best next token that keeps its output well formed: a time first, times in pairs
// between phrases, and none before an earlier one. It sets the scores of the others to -infinity.
int ChooseToken(std::span<float> scores, std::span<const int> before,
                const SpeechSettings& settings);

// By the softmax of the scores.
double LogProbability(std::span<const float> scores, int token);

}  // namespace viva
