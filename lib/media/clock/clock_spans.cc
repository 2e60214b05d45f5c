#include "media/clock/clock_spans.h"

#include <cmath>

namespace viva {

std::vector<ClockSpan> FindPauses(std::span<const ClockReading> readings) {
  constexpr double kTolerance = 1.5;    // Some clocks count whole seconds.
  constexpr double kLongestGlitch = 5;  // A jump that is undone so soon came from a damaged stamp.
  struct Jump {
    double time;
    double seconds;
  };
  if (readings.empty()) return {};
  std::vector<Jump> jumps;
  double lead = readings[0].clock - readings[0].time;
  for (const auto& [time, clock] : readings) {
    const double seconds = clock - time - lead;
    if (std::abs(seconds) <= kTolerance) continue;
    if (!jumps.empty() && time - jumps.back().time <= kLongestGlitch &&
        std::abs(seconds + jumps.back().seconds) <= kTolerance) {
      lead -= jumps.back().seconds;
      jumps.pop_back();
    } else {
      lead += seconds;
      jumps.push_back({time, seconds});
    }
  }
  std::vector<ClockSpan> spans;
  double paused = 0;
  for (const auto& [time, seconds] : jumps) {
    if (seconds < 0 || time <= 0) continue;
    paused += seconds;
    spans.push_back({.time = time, .elapsed = time + paused});
  }
  return spans;
}

}  // namespace viva
