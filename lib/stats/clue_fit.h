#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stats/population.h"

namespace viva {

struct Example {
  std::uint32_t row = 0;
  float outcome = 0;  // Finite.
};

// A score for each row that rises with its likely outcome, from the clues that predict the examples
// out of sample. Empty if none does. An example's own score owes nothing to its outcome.
std::vector<float> ScoreByClues(const Population& population, std::vector<Example> examples);

// By what factor the examples should grow before ScoreByClues is worth its cost again.
std::size_t GrowthBetweenFits(const Population& population);

}  // namespace viva
