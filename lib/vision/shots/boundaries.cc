#include "vision/shots/boundaries.h"

namespace viva {

std::vector<std::size_t> FindShotBoundaries(ShotSignals /*signals*/, double /*fps*/) { return {}; }

std::size_t ShotReach(double /*fps*/) { return 0; }

std::size_t MostTypicalFrame(ShotSignals signals) { return signals.size() / 2; }

}  // namespace viva
