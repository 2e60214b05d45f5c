#include "stats/confidence_sequence.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace viva {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr Bounds kAnything{-kInfinity, kInfinity};
constexpr double kCountShare = 0.04;    // The share of an average's risk that bounds its count.
constexpr double kLeastUnranged = 100;  // Draws before an assumed range is believed.

// The part of `bounds` that is within `limits`, or else the nearest limit. NaN bounds nothing.
Bounds Within(Bounds bounds, Bounds limits) {
  const double low = bounds.low > limits.low ? std::min(bounds.low, limits.high) : limits.low;
  return {low, bounds.high < limits.high ? std::max(bounds.high, low) : limits.high};
}

double Tolerance(const Goal& goal, double truth) {
  return std::max(goal.absolute_error, goal.relative_error * std::abs(truth));
}

// The values that are within the error of every one in the interval.
std::optional<Bounds> Acceptable(const Goal& goal, Bounds interval) {
  if (!std::isfinite(interval.high - interval.low)) return std::nullopt;
  const double kink = goal.relative_error > 0 ? goal.absolute_error / goal.relative_error : 0;
  Bounds values = interval;
  for (const double point : {interval.low, interval.high, -kink, kink}) {
    const double truth = std::clamp(point, interval.low, interval.high);
    values.low = std::max(values.low, truth - Tolerance(goal, truth));
    values.high = std::min(values.high, truth + Tolerance(goal, truth));
  }
  return values.low <= values.high ? std::optional(values) : std::nullopt;
}

double Least(double factor, Bounds bounds) {
  return std::min(factor * bounds.low, factor * bounds.high);
}

}  // namespace

ConfidenceSequence::ConfidenceSequence(const Goal& goal, double risk,
                                       const StratumProgress& progress)
    : goal_(&goal), risk_(risk), interval_(kAnything) {
  amounts_.Add({}, progress.draws);
  residuals_ = amounts_;
}

void ConfidenceSequence::Prepare(const StratumProgress& progress) {
  uses_predictions_ = false;
  if (!goal_->range || IsExact(progress)) return;
  const Amount expected = Expected(progress);
  const bool is_average = goal_->is_average;
  if (is_average && !(expected.count > 0)) return;
  const double value = ValueOf(expected);
  const Amount direction{1, is_average ? -value : 0};
  uses_predictions_ =
      predictions_ && residuals_.Variance(direction) <= amounts_.Variance(direction);

  // A margin is an error in the mean of the unknown rows. This is the one that `draws` can range.
  const auto reachable = [&](Amount along, double risk, double draws) {
    return std::sqrt(2 * std::log(2 / risk) * Variance(along, progress) / std::max(draws, 1.0));
  };
  const double leverage = Leverage(progress);
  // A total of 0 so far is taken for a small one.
  const Bounds range = RangeAlong(direction);
  const double unseen = (range.high - range.low) / (4 * (progress.draws + 1)) * leverage;
  double margin = Tolerance(*goal_, std::abs(value) + unseen) / leverage;
  if (goal_->expected_draws) {
    const double draws = std::max(*goal_->expected_draws, progress.draws);
    margin = std::max(margin, reachable(direction, risk_, draws));
  } else if (margin == 0) {
    margin = reachable(direction, risk_, 4 * progress.draws + kLeastUnranged);
  }

  if (!is_average) {
    low_.stake = StakeOn({1, 0}, margin, progress);
    high_.stake = StakeOn({-1, 0}, margin, progress);
    return;
  }
  // The average is above p if sum - p * count is above 0. With p where the bound should end up, the
  // count need only be known roughly.
  const double error = margin * leverage;
  const Bounds pivots = Within({value - error, value + error}, *goal_->range);
  low_.stake = StakeOn({1, -pivots.low}, margin, progress);
  high_.stake = StakeOn({-1, pivots.high}, margin, progress);
  const double count_margin = reachable({0, 1}, risk_ * kCountShare, 2 * progress.draws);
  low_count_.stake = StakeOn({0, 1}, count_margin, progress);
  high_count_.stake = StakeOn({0, -1}, count_margin, progress);
}

void ConfidenceSequence::Observe(std::span<const Draw> draws, const StratumProgress& before,
                                 const StratumProgress& after) {
  Round round{.zeros = after.draws - before.draws - static_cast<double>(draws.size()),
              .weight = after.weight - before.weight};
  round.baseline = round.weight * (uses_predictions_ ? known_ + predictions_->total : known_);
  // Predictions improve, so the residuals of old ones say little about the next.
  const double kept = (before.draws + 1) / (after.draws + 1);
  for (Moments* moments : {&amounts_, &residuals_}) {
    moments->Decay(predictions_ ? kept * kept : 1);
    moments->Add({}, round.zeros);
  }
  std::vector<Amount> residuals;
  residuals.reserve(draws.size());
  for (const auto& [later_weight, amount, prediction] : draws) {
    residuals.push_back(uses_predictions_ ? amount - prediction : amount);
    round.baseline += later_weight * residuals.back();
    weighted_estimates_ += residuals.back();
    known_ += amount;
    if (predictions_) predictions_->total = predictions_->total - prediction;
    amounts_.Add(amount, 1);
    residuals_.Add(amount - prediction, 1);
  }
  weighted_estimates_ += round.baseline;
  round.residuals = residuals;
  for (Side* side : {&low_, &high_, &low_count_, &high_count_}) {
    side->wealth.Bet(side->stake, round);
    side->stake = {};
  }
  if (!goal_->is_range_assumed) {
    interval_ = Within(Plausible(after), interval_);
  } else if (goal_->range && after.draws >= kLeastUnranged) {
    interval_ = Within(Plausible(after), kAnything);  // An outlier may widen the assumed range.
  }
}

bool ConfidenceSequence::IsDone(const StratumProgress& progress) const {
  if (IsExact(progress)) return true;
  if (Tolerance(*goal_, 1) == 0 || (goal_->is_average && known_.count == 0)) return false;
  const Bounds interval = Interval(progress);
  const std::optional<Bounds> acceptable = Acceptable(*goal_, interval);
  if (!acceptable) return false;
  // Result moves the estimate to an acceptable value. The move must be within the estimate's noise,
  // or a sample without a hit would be reported as having some.
  const double value = std::clamp(ValueOf(Expected(progress)), interval.low, interval.high);
  const double variance = amounts_.Variance({1, goal_->is_average ? -value : 0});
  const double noise = std::sqrt(variance / (progress.draws + 1)) * Leverage(progress);
  return value + noise >= acceptable->low && value - noise <= acceptable->high;
}

Estimation::Estimate ConfidenceSequence::Result(const StratumProgress& progress) const {
  const Bounds interval = Interval(progress);
  if (goal_->is_average && known_.count == 0) return {std::nullopt, interval.low, interval.high};

  if (IsExact(progress)) return {ValueOf(known_), ValueOf(known_), ValueOf(known_)};
  const Bounds allowed = Acceptable(*goal_, interval).value_or(interval);
  const double value = std::clamp(ValueOf(Expected(progress)), allowed.low, allowed.high);
  return {value, interval.low, interval.high};
}

double ConfidenceSequence::ValueOf(Amount amount) const {
  return goal_->is_average ? amount.sum / amount.count : amount.sum;
}

// How far the value moves if the mean of the unknown rows does by 1.
double ConfidenceSequence::Leverage(const StratumProgress& progress) const {
  return progress.unknown / (goal_->is_average ? Expected(progress).count : 1);
}

// The point estimate of the true amount.
Amount ConfidenceSequence::Expected(const StratumProgress& progress) const {
  if (progress.draws == 0) return known_;
  const Amount expected = 1 / progress.weight * weighted_estimates_;
  return goal_->is_average && expected.count < known_.count ? known_ : expected;
}

Stake ConfidenceSequence::StakeOn(Amount direction, double margin,
                                  const StratumProgress& progress) const {
  double least = RangeAlong(direction).low;
  Amount centre = 1 / progress.unknown * (Expected(progress) - known_);
  if (uses_predictions_) {
    least += Least(-direction.sum, predictions_->excess) +
             Least(-Dot(direction, {predictions_->pivot, 1}), predictions_->count);
    centre = centre - 1 / progress.unknown * predictions_->total;
  }
  return ChooseStake(direction, Dot(direction, centre), least, Variance(direction, progress),
                     margin);
}

// The variance of a residual, allowing for one outlier that has not been drawn yet.
double ConfidenceSequence::Variance(Amount direction, const StratumProgress& progress) const {
  const auto [low, high] = RangeAlong(direction);
  return (uses_predictions_ ? residuals_ : amounts_).Variance(direction) +
         (high - low) * (high - low) / (4 * (progress.draws + 1));
}

// What the dot product of a row's amount and `direction` can be.
Bounds ConfidenceSequence::RangeAlong(Amount direction) const {
  const double a = goal_->most_count * Dot(direction, {goal_->range->low, 1});
  const double b = goal_->most_count * Dot(direction, {goal_->range->high, 1});
  return {std::min({a, b, 0.0}), std::max({a, b, 0.0})};
}

// What the value can be, whatever the unknown rows hold.
Bounds ConfidenceSequence::Possible(const StratumProgress& progress) const {
  if (goal_->is_range_assumed) return kAnything;
  if (goal_->is_average && known_.count == 0) return *goal_->range;
  const auto with_all_at = [&](double value) {
    return ValueOf(known_ + progress.unknown * Amount{value, 1});
  };
  const double with_none = ValueOf(known_);
  return {std::min(with_none, with_all_at(goal_->range->low)),
          std::max(with_none, with_all_at(goal_->range->high))};
}

// The values that the bets have not ruled out.
Bounds ConfidenceSequence::Plausible(const StratumProgress& progress) const {
  Bounds count{1, 1};
  double risk = risk_ / 2;
  if (goal_->is_average) {
    const auto bound = [&](const Wealth& wealth) {
      return wealth.Floor(risk * kCountShare) / std::abs(wealth.normal().count);
    };
    const double most = goal_->is_range_assumed ? kInfinity : known_.count + progress.unknown;
    count = Within({bound(low_count_.wealth), -bound(high_count_.wealth)}, {known_.count, most});
    risk *= 1 - kCountShare;
  }
  // The least value, or the least of its negative, that is in the wealth's half-plane.
  const auto bound = [&](const Wealth& wealth) {
    const double floor = wealth.Floor(risk);
    const Amount normal = wealth.normal();
    return (floor / (floor < 0 ? count.low : count.high) - normal.count) / std::abs(normal.sum);
  };
  return {bound(low_.wealth), -bound(high_.wealth)};
}

Bounds ConfidenceSequence::Interval(const StratumProgress& progress) const {
  return Within(interval_, Possible(progress));
}

// A sum that is infinite or NaN is exact, since no other row can make it finite again.
bool ConfidenceSequence::IsExact(const StratumProgress& progress) const {
  return progress.unknown == 0 || !std::isfinite(known_.sum);
}

}  // namespace viva
