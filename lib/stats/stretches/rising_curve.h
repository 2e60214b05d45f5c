#pragma once

#include <span>
#include <vector>

#include "stats/stretches/tally.h"

// Fits of the chance of a hit to the levels of a score, from a tally for each level.

namespace viva {

// The log loss of the outcomes, if they have one chance at all levels.
double LossOfOneChance(std::span<const Tally> levels);
// The same if the chance rises in one step, at the best level. It is infinite if it rises at none.
double LossOfBestStep(std::span<const Tally> levels);

// Adds misses to the idle levels where no hit was seen, as a prior. Without it, the few tests there
// leave room for more hits than the busy levels hold, and a needless sweep would start.
std::vector<Tally> WithFewHitsWhereIdle(std::vector<Tally> levels);

// The chance at each level, which rises from a floor to a ceiling along a logistic curve. It is the
// mean over the places and slopes that fit, so levels that no outcome settles stay in doubt.
std::vector<float> FitRisingCurve(std::span<const Tally> levels);

}  // namespace viva
