#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "stats/population.h"

namespace viva {

// Guesses one outcome of the rows, from the clues and from the nearest known rows. It uses each
// only as far as it predicts out of sample.
class Predictor {
 public:
  // The population must outlive it.
  explicit Predictor(const Population& population) : population_(&population) {}

  // `outcomes` has one for each row, and is NaN where that is not known. All of them teach, but
  // only those of the `typical` rows judge what predicts: the others may be, say, hits alone. It
  // returns a guess for each unknown row, or none if nothing beats the mean. It takes a pass over
  // the rows.
  std::vector<float> Guess(std::span<const float> outcomes, std::span<const std::uint32_t> typical);

 private:
  void RefitClues(std::span<const float> outcomes, std::span<const std::uint32_t> typical);

  const Population* population_;
  std::vector<float> scores_;  // By the clues.
  std::size_t next_fit_ = 0;   // At so many typical rows.
};

}  // namespace viva
