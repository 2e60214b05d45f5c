#pragma once

#include <span>
#include <vector>

#include "stats/stretches/tally.h"

namespace viva {

// The chance of a hit at each level of a score, which does not fall as the levels rise. This is a
// Venn-Abers predictor: it combines the isotonic fits with a further hit and with a further miss at
// the level. So a level is in doubt until outcomes at it, or on both sides of it, agree.
std::vector<float> FitIsotonicChances(std::span<const Tally> levels);

}  // namespace viva
