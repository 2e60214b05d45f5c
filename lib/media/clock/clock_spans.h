#pragma once

#include <span>
#include <vector>

#include "core/segment.h"

namespace viva {

// What a recorder's clock showed at a frame's `time`. Both are in seconds, from any origin.
struct ClockReading {
  double time = 0;
  double clock = 0;
};

// A span for each pause, which is where the clock leaps ahead of `time` and stays there.
std::vector<ClockSpan> FindPauses(std::span<const ClockReading> readings);

}  // namespace viva
