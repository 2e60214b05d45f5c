#pragma once

#include <cstddef>

#include "exec/asker.h"
#include "exec/video_clock.h"

namespace viva {

// Rows of one video, from `begin` up to `end`.
struct Run {
  std::size_t begin = 0;
  std::size_t end = 0;
};

// The whole run of rows that pass `test` around `hit`, which does. A run goes on over `gap` seconds
// of rows that do not. It asks about at least `step` rows at a time.
absl::StatusOr<Run> GrowRun(const VideoClock& clock, std::size_t hit, double gap, std::size_t step,
                            Asker& test);

}  // namespace viva
