#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "stats/betting.h"
#include "stats/binomial.h"
#include "stats/estimation.h"

namespace viva {

// What is asked of the estimates of one measure, and what a row may add to one.
struct Goal {
  bool is_average = false;
  double absolute_error = 0;
  double relative_error = 0;
  std::optional<double> expected_draws;  // From each stratum.
  // A row adds nothing, or a sum in the range. For an average, that is its sum over its count.
  std::optional<Bounds> range;
  double most_count = 1;
  bool is_range_assumed = false;  // From the values so far.
};

// How far the sampling of a stratum has come.
struct StratumProgress {
  double unknown = 0;
  double draws = 0;
  double weight = 0;  // The sum over the draws of 1 / the rows that were then unknown.
};

// The guesses for the unknown rows of a stratum. Each is {excess + pivot * count, count}, with its
// excess and its count within these bounds.
struct Guesses {
  Amount total;
  double pivot = 0;
  Bounds excess{0, 0};
  Bounds count{0, 0};
};

// An interval for one measure of one group, which holds after every round.
class ConfidenceSequence {
 public:
  struct Draw {
    double later_weight = 0;  // The part of the round's weight that is due to the draws after it.
    Amount amount;
    Amount guess;
  };

  // The stratum's draws so far added nothing to it. The goal must outlive it.
  ConfidenceSequence(const Goal& goal, double risk, const StratumProgress& progress);

  void Know(Amount amount) { known_ += amount; }
  void SetGuesses(const std::optional<Guesses>& guesses) { guesses_ = guesses; }
  bool has_guesses() const { return guesses_.has_value(); }

  // Chooses the stakes for the next round. Until then it stakes nothing.
  void Prepare(const StratumProgress& progress);
  // `draws` may leave out those that have neither an amount nor a guess.
  void Observe(std::span<const Draw> draws, const StratumProgress& before,
               const StratumProgress& after);

  bool IsDone(const StratumProgress& progress) const;
  Estimation::Estimate Result(const StratumProgress& progress) const;

 private:
  struct Side {
    Stake stake;
    Wealth wealth;
  };

  double ValueOf(Amount amount) const;
  double Leverage(const StratumProgress& progress) const;
  Amount Expected(const StratumProgress& progress) const;
  Stake StakeOn(Amount direction, double margin, const StratumProgress& progress) const;
  double Variance(Amount direction, const StratumProgress& progress) const;
  Bounds Reach(Amount direction) const;
  Bounds Possible(const StratumProgress& progress) const;
  Bounds Plausible(const StratumProgress& progress) const;
  Bounds Interval(const StratumProgress& progress) const;
  bool IsExact(const StratumProgress& progress) const;

  const Goal* goal_;
  double risk_;
  Amount known_;
  Amount weighted_estimates_;  // Over the stratum's weight, it is unbiased for the truth.
  std::optional<Guesses> guesses_;
  bool uses_guesses_ = false;
  Moments amounts_;
  Moments residuals_;
  Side low_;
  Side high_;
  Side low_count_;  // These two serve an average.
  Side high_count_;
  Bounds interval_;
};

}  // namespace viva
