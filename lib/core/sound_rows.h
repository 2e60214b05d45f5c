#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

// How many rows a table has of a file of sound alone.

namespace viva {

inline constexpr double kDefaultSoundFps = 10;

// The rows a second, in a table of this rate.
inline double FpsOfSound(std::optional<double> table_fps) {
  constexpr double kMost = 1000;
  return std::min(table_fps.value_or(kDefaultSoundFps), kMost);
}

// The rows that begin within the duration, but at least one.
inline std::int64_t FramesOfSound(double duration, double fps) {
  constexpr double kRoundingOfDuration = 5e-6;
  constexpr double kMost = std::numeric_limits<std::int32_t>::max();
  return std::llround(std::clamp(std::ceil((duration - kRoundingOfDuration) * fps), 1.0, kMost));
}

}  // namespace viva
