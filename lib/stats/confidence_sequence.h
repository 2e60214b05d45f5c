#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "stats/betting.h"
#include "stats/binomial.h"
#include "stats/estimation.h"

namespace viva {

// The accuracy asked of one measure, and the range of what a row may add to it.
struct Goal {
  bool is_average = false;
  double absolute_error = 0;
  double relative_error = 0;
  std::optional<double> expected_draws;  // From each stratum.
  // A row adds nothing, or a value in this range. For an average, the value is its sum over its
  // count.
  std::optional<Bounds> range;
  double most_count = 1;
  bool is_range_assumed = false;  // The range is guessed from the values seen so far.
};

// How far the sampling of a stratum has come.
struct StratumProgress {
  double unknown = 0;
  double draws = 0;
  double weight = 0;  // The sum over the draws of 1 / the rows that were then unknown.
};

// The predictions for the unknown rows of a stratum. Each is {excess + pivot * count, count}, with
// its excess and its count within these bounds.
struct PredictionSummary {
  Amount total;
  double pivot = 0;
  Bounds excess{0, 0};
  Bounds count{0, 0};
};

// An anytime-valid interval for one measure of one group: it holds after every round at once.
class ConfidenceSequence {
 public:
  struct Draw {
    double later_weight = 0;  // The part of the round's weight that is due to the draws after it.
    Amount amount;
    Amount prediction;
  };

  // Assumes that the stratum's draws so far added nothing. `goal` must outlive the sequence.
  ConfidenceSequence(const Goal& goal, double risk, const StratumProgress& progress);

  void Know(Amount amount) { known_ += amount; }
  void SetPredictions(const std::optional<PredictionSummary>& predictions) {
    predictions_ = predictions;
  }
  bool has_predictions() const { return predictions_.has_value(); }

  // Chooses the stakes for the next round. A round that was not prepared is not bet on.
  void Prepare(const StratumProgress& progress);
  // `draws` may leave out those that have neither an amount nor a prediction.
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
  Bounds RangeAlong(Amount direction) const;
  Bounds Possible(const StratumProgress& progress) const;
  Bounds Plausible(const StratumProgress& progress) const;
  Bounds Interval(const StratumProgress& progress) const;
  bool IsExact(const StratumProgress& progress) const;

  const Goal* goal_;
  double risk_;
  Amount known_;
  Amount weighted_estimates_;  // Divided by the stratum's weight, unbiased for the truth.
  std::optional<PredictionSummary> predictions_;
  bool uses_predictions_ = false;
  Moments amounts_;
  Moments residuals_;
  Side low_;
  Side high_;
  Side low_count_;  // Only an average bets on its count.
  Side high_count_;
  Bounds interval_;
};

}  // namespace viva
