#pragma once

#include <span>
#include <vector>

namespace viva {

// The weights of the hits and the misses that were seen at one level of a score.
struct Tally {
  double hits = 0;
  double misses = 0;
};

// The chance of a hit at each level, which does not fall as the levels rise.
struct IsotonicChances {
  std::vector<float> chances;
  double loss = 0;  // The log loss of the outcomes, with each left out of its own prediction.
};

// A Venn-Abers predictor: it combines the isotonic fits with a further hit and with a further miss
// at the level. So a level is in doubt until outcomes at it or on both sides of it agree.
IsotonicChances FitIsotonicChances(std::span<const Tally> levels);

}  // namespace viva
