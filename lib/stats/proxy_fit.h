#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stats/population.h"

namespace viva {

struct TrainingExample {
  std::uint32_t row = 0;
  float outcome = 0;  // Finite.
};

// A score for each row that rises with its likely outcome, from the proxy scores that predict the
// examples out of sample. Empty if none does. An example's own score is cross-validated, so it owes
// nothing to its outcome.
std::vector<float> ScoreByProxies(const Population& population,
                                  std::vector<TrainingExample> examples);

// By what factor the examples should grow before ScoreByProxies is worth its cost again.
std::size_t GrowthBetweenFits(const Population& population);

}  // namespace viva
