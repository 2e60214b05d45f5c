#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "stats/betting.h"
#include "stats/confidence_sequence.h"
#include "stats/population.h"
#include "stats/predictor.h"

namespace viva {

struct RowAmount {
  std::uint32_t row = 0;
  Amount amount;
};

// Predicts what each row adds to one measure of one group.
class AmountPredictor {
 public:
  AmountPredictor(const Population& population, bool is_average)
      : is_average_(is_average), excess_predictor_(population), count_predictor_(population) {}

  // Refits. Known rows without an amount added nothing. Returns whether there are any predictions.
  bool Update(std::span<const RowAmount> amounts, const std::vector<bool>& is_known,
              std::span<const std::uint32_t> drawn);

  Amount Of(std::uint32_t row) const;

  // One summary for each of `count` strata. `strata` has each row's, or is empty if there is one.
  std::vector<PredictionSummary> Summarise(const std::vector<bool>& is_known,
                                           std::span<const std::uint32_t> strata,
                                           std::size_t count) const;

 private:
  bool is_average_;
  // An average depends on how far a sum exceeds pivot * count. Separate predictions of the sum and
  // the count would have errors that dwarf this excess.
  double pivot_ = 0;
  Predictor excess_predictor_;
  Predictor count_predictor_;
  std::vector<float> excesses_;  // Either may be empty.
  std::vector<float> counts_;
};

}  // namespace viva
