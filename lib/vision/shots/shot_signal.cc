#include "vision/shots/shot_signal.h"

namespace viva {

std::optional<ShotSignal> ShotSignal::Unpack(std::span<const std::int64_t> /*words*/) { return {}; }

absl::StatusOr<ShotSignal> MeasureShotSignal(const FramePtr& /*before*/, const FramePtr& /*now*/) {
  return ShotSignal();
}

}  // namespace viva
