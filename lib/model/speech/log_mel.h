#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace viva {

// Samples from one frame of a spectrogram to the next: 10 ms.
inline constexpr std::size_t kMelHop = 160;

// Whisper's input for sound at Audio::kRate: for each of `bands` bands of pitch, its loudness in
// each frame. Requires at least two frames of samples.
std::vector<float> LogMel(std::span<const float> samples, int bands);

}  // namespace viva
