#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "stats/population.h"

namespace viva {

// Predicts one outcome of the rows, from the proxy scores and from the nearest known rows. It uses
// each only as far as that predicts out of sample.
class Predictor {
 public:
  // The population must outlive the predictor.
  explicit Predictor(const Population& population) : population_(&population) {}

  // Returns a prediction for each unknown row, or none if nothing beats the mean. `outcomes` has a
  // value for each row, NaN if unknown. All known rows train, but only the `typical` ones validate,
  // since the others may be biased, such as hits alone. Takes a pass over the rows.
  std::vector<float> Predict(std::span<const float> outcomes,
                             std::span<const std::uint32_t> typical);

 private:
  void RefitProxies(std::span<const float> outcomes, std::span<const std::uint32_t> typical);

  const Population* population_;
  std::vector<float> scores_;  // The fit of the proxy scores, for each row.
  std::size_t next_fit_ = 0;   // In typical rows.
};

}  // namespace viva
