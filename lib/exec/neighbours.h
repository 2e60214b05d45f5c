#pragma once

#include <span>
#include <vector>

#include "exec/asker.h"
#include "exec/video_clock.h"
#include "plan/plan.h"

// The choosers behind WITHIN, STABLE and similarity to a clip; see step::Probe.

namespace viva {

// Some rows of one video, in order.
struct WantedRows {
  VideoClock clock;
  Rows rows;
};

// Each gives a value for each row, video after video. The videos must be in the order of a scan.

absl::StatusOr<Column> AskNearby(const step::Probe& probe, std::span<const WantedRows> videos,
                                 Asker& asker);

// With `all_agree`, any two values that are not NULL count as equal.
absl::StatusOr<Column> AskStable(const step::Probe& probe, std::span<const WantedRows> videos,
                                 Asker& asker, bool all_agree);

// NULL where the video ends too soon.
absl::StatusOr<Column> AskClip(const step::Probe& probe, std::span<const WantedRows> videos,
                               Asker& asker);

}  // namespace viva
