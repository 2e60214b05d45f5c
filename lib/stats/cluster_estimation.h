#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "stats/estimation.h"
#include "stats/random.h"
#include "stats/stratum_totals.h"

namespace viva {

// Estimates totals and averages of events by group, from clusters of rows that are drawn in strata.
// A drawn cluster may be screened first: the caller then evaluates it only by some chance, which it
// must be able to tell afterwards. The intervals hold for large samples. See docs/sampling.md.
class ClusterEstimation {
 public:
  // Its `row` is the cluster. A cluster has at most one for each group and measure.
  using Contribution = Estimation::Contribution;

  struct Options {
    std::vector<bool> is_average;  // By measure.
    bool has_groups = false;       // If not, all events are of group 0.
    // Sampling ends when each estimate is within the looser of these errors.
    double absolute_error = 0;
    double relative_error = 0;
    double confidence = 0.95;
    bool per_group = false;
    std::uint64_t seed = 0;
  };

  struct Proposal {
    RowNumbers clusters;  // Empty once sampling is done.
    bool may_screen = false;
  };

  struct Outcome {
    // With which the cluster was to be evaluated, or 0 if the screen passed it over.
    double chance = 1;
    double cost = 1;  // In any unit.
  };

  // A cluster with a higher score is likelier to hold events, and 0 stands for an idle one. Those
  // that `are_cheap` are all evaluated, and none of them is drawn.
  ClusterEstimation(std::span<const float> scores, const std::vector<bool>& are_cheap,
                    Options options);

  Proposal Propose();
  // An outcome for each cluster of the last proposal, in its order.
  void Observe(std::span<const Outcome> outcomes, std::span<const Contribution> contributions);

  // Whether every cluster was evaluated.
  bool IsExact() const;
  Estimation::Estimate Of(std::uint32_t group, std::uint32_t measure) const;

 private:
  struct Stratum {
    std::size_t size = 0;
    RowNumbers undrawn;
    RowNumbers passed_over;
    std::vector<Contribution> contributions;
    double cost = 0;
    double usual_chance = 1;  // That its screen lets a cluster with events through.

    std::size_t drawn() const { return size - undrawn.size(); }
    bool is_exact() const { return undrawn.empty() && passed_over.empty(); }
  };
  // The totals of one measure of one group, by stratum.
  using Totals = std::vector<StratumTotals>;
  // The totals whose interval is the furthest from meeting the error.
  struct Shortfall {
    double excess = 0;  // The width over what is allowed.
    const Totals* totals = nullptr;
    std::uint32_t measure = 0;
  };

  void Summarise();
  // How many clusters of a stratum each of its events may stand for, beside its own.
  double UnseenWeight(const Stratum& stratum, double drawn) const;
  // The variance that a stratum would add if it had so many draws, and the square of what one more
  // event in it would add.
  std::pair<double, double> SpreadOf(const Totals& totals, std::uint32_t measure,
                                     std::size_t stratum, double drawn) const;
  Estimation::Estimate EstimateOf(const Totals& totals, std::uint32_t measure) const;
  // Whether enough clusters have added to each measure to show how much one may add.
  bool HasSeenEnough() const;
  Shortfall WorstShortfall() const;
  std::size_t BestStratumFor(const Shortfall& shortfall) const;
  Proposal DrawFrom(std::size_t stratum, std::size_t count);

  const Options options_;
  Random random_;
  std::vector<Stratum> strata_;  // The first has the cheap clusters.
  std::vector<double> chances_;  // By cluster.
  std::size_t proposed_stratum_ = 0;
  RowNumbers proposed_;

  // Summarise derives these from the strata.
  std::map<std::pair<std::uint32_t, std::uint32_t>, Totals> totals_;  // By group and measure.
  Totals no_totals_;                                                  // Of a group not yet seen.
  std::vector<double> event_sizes_;  // By measure: what a cluster with events usually adds.
  std::vector<bool> is_signed_;      // By measure: some cluster has added less than 0.
  double usual_chance_ = 1;          // As a Stratum's, over all of them.
  double quantile_ = 0;              // Of the normal distribution, for each interval.
};

}  // namespace viva
