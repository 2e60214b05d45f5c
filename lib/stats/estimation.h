#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "stats/binomial.h"
#include "stats/population.h"

namespace viva {

// Estimates totals and averages by group, from rows that it draws without replacement. Its
// intervals hold at every moment, so it may be stopped at any.
class Estimation {
 public:
  struct Measure {
    // The total of the contributions' sums over the total of their counts, and not the former
    // alone.
    bool is_average = false;
    // If set, a row adds to a group either nothing, or a count of 1 and a sum in this range.
    // Without it, intervals hold only for large samples.
    std::optional<Bounds> range;
  };

  // What one row adds to one measure of one group of its stratum. A row has at most one for each.
  struct Contribution {
    std::uint32_t row = 0;
    std::uint32_t group = 0;
    std::uint32_t measure = 0;
    double sum = 0;
    double count = 0;
  };

  struct Options {
    std::vector<Measure> measures;
    // Each row's, numbered from 0: the part of its group that is known beforehand. Empty for one.
    RowNumbers strata;
    // Whether groups come to light with the outcomes, under any numbers. If not, each stratum has
    // group 0 alone.
    bool discovers_groups = false;
    // It is done when each estimate is within the looser of these. With both 0, once all rows are
    // known.
    double absolute_error = 0;
    double relative_error = 0;
    double confidence = 0.95;
    bool per_group = false;  // The confidence is each group's, and not that of all together.
    // About how many rows can be drawn, if a budget says. It tunes the bets, and limits nothing.
    std::optional<std::int64_t> expected_draws;
    std::uint64_t seed = 0;
  };

  struct Estimate {
    std::optional<double> value;  // None for an average that no row has added to.
    double low = 0;               // These may be infinite.
    double high = 0;
  };

  // The population must outlive it.
  Estimation(const Population& population, Options options);
  ~Estimation();

  // Rows whose outcomes were not drawn. It comes before the first Propose, as often as need be.
  void Know(std::span<const std::uint32_t> rows, std::span<const Contribution> contributions);

  // Unknown rows in the order drawn: at least `fewest` while there are so many. Empty when it is
  // done.
  RowNumbers Propose(std::size_t fewest);

  // The outcomes of the first `count` rows proposed. If that is not all, nothing more may be
  // proposed.
  void Observe(std::size_t count, std::span<const Contribution> contributions);

  // Whether every estimate is within the error.
  bool IsDone() const;
  Estimate Of(std::uint32_t stratum, std::uint32_t group, std::uint32_t measure) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace viva
