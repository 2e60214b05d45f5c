#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "vision/shots/shot_signal.h"

namespace viva {

// The signals of some frames. One that cannot be decoded has none.
using ShotSignals = std::span<const std::optional<ShotSignal>>;

// The places, in order, of the consecutive frames that begin a shot.
std::vector<std::size_t> FindShotBoundaries(ShotSignals signals, double fps);

// Whether a frame begins a shot depends on no frame that is further from it than this.
std::size_t ShotReach(double fps);

// The place of the frame that best stands for these of one shot, of which there must be some.
std::size_t MostTypicalFrame(ShotSignals signals);

}  // namespace viva
