#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/cues.h"
#include "model/package.h"
#include "model/speech/token_choice.h"

namespace viva {

// A loaded package for speech: sound in, timed words out. It decodes greedily, in the language that
// it hears. Thread-safe.
class Whisper {
 public:
  static constexpr int kSeconds = 30;

  static absl::StatusOr<std::unique_ptr<Whisper>> Load(const ModelPackage& package);

  // Requires kSeconds of samples, and counts times from the first. It gives up with Stopped() soon
  // after `cancelled` is set.
  absl::StatusOr<Cues> Transcribe(std::span<const float> samples,
                                  const std::atomic<bool>& cancelled) const;

 private:
  // The tokens for a spectrogram; none if it holds no speech. `language` is found if it is empty.
  absl::StatusOr<std::vector<int>> Decode(const Tensor& spectrogram, std::optional<int>& language,
                                          const std::atomic<bool>& cancelled) const;
  std::string TextOf(std::span<const int> tokens) const;

  SpeechSettings settings_;
  GraphPtr encoder_;
  GraphPtr decoder_;
  std::vector<std::string> words_;  // The bytes of each token of text.
};

}  // namespace viva
