#pragma once

#include <span>

#include "exec/eval/subplan_runner.h"
#include "exec/operators/video_clock.h"
#include "plan/plan.h"

// The temporal operators behind WITHIN, STABLE and similarity to a clip; see node::TemporalOp.

namespace viva {

// Some rows of one video, in order.
struct WantedRows {
  VideoClock clock;
  Rows rows;
};

// Each function gives a value for each row. The videos must be in the order of a scan.

absl::StatusOr<Column> ComputeNearby(const node::TemporalOp& temporal_op,
                                     std::span<const WantedRows> videos, SubplanRunner& subplan);

absl::StatusOr<Column> ComputeStable(const node::TemporalOp& temporal_op,
                                     std::span<const WantedRows> videos, SubplanRunner& subplan);

// Gives NULL where the video ends before the clip would.
absl::StatusOr<Column> ComputeClip(const node::TemporalOp& temporal_op,
                                   std::span<const WantedRows> videos, SubplanRunner& subplan);

}  // namespace viva
