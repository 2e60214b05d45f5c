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

// Estimates totals and averages by group, from rows drawn without replacement. The intervals are
// anytime-valid, so sampling may stop at any moment.
class Estimation {
 public:
  struct Measure {
    // An average divides the total of the contributions' sums by the total of their counts.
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
    // Each row's stratum, from 0: the part of its group that is known beforehand. Empty if there is
    // one stratum.
    RowNumbers strata;
    // Whether outcomes reveal groups, with any numbers. If not, each stratum has only group 0.
    bool discovers_groups = false;
    // Sampling ends when each estimate is within the looser of these errors or, if both are 0, when
    // all rows are known.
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
    double low = 0;               // The bounds may be infinite.
    double high = 0;
  };

  // The population must outlive the estimation.
  Estimation(const Population& population, Options options);
  ~Estimation();

  // Adds outcomes that were not drawn, such as cached ones. Call it only before the first Propose.
  void Know(std::span<const std::uint32_t> rows, std::span<const Contribution> contributions);

  // Draws unknown rows: at least `fewest` while there are so many. Empty once IsDone.
  RowNumbers Propose(std::size_t fewest);

  // The `count` rows that will be proposed next, unless a stratum is done before then.
  RowNumbers Upcoming(std::size_t count) const;
  // A rough forecast of the draws that are still needed. It is infinite while nothing tells.
  double DrawsLeft() const;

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
