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

// Guesses what each row adds to one measure of one group.
class Prediction {
 public:
  Prediction(const Population& population, bool is_average)
      : is_average_(is_average), excess_predictor_(population), count_predictor_(population) {}

  // Known rows without an amount added nothing. It returns whether there are any guesses.
  bool Update(std::span<const RowAmount> amounts, const std::vector<bool>& is_known,
              std::span<const std::uint32_t> drawn);

  Amount Of(std::uint32_t row) const;

  // For each of `count` strata. `strata` has each row's, or is empty if there is one.
  std::vector<Guesses> Summarise(const std::vector<bool>& is_known,
                                 std::span<const std::uint32_t> strata, std::size_t count) const;

 private:
  bool is_average_;
  // An average depends on how far a sum exceeds pivot * count. Separate guesses of the sum and the
  // count would have errors that dwarf this.
  double pivot_ = 0;
  Predictor excess_predictor_;
  Predictor count_predictor_;
  std::vector<float> excesses_;  // Either may be empty.
  std::vector<float> counts_;
};

}  // namespace viva
