#include "stats/betting.h"

#include <algorithm>
#include <cmath>

namespace viva {
namespace {

constexpr double kMostLoss = 0.9;  // The share of the wealth that one draw may lose.

// Only a value outside an assumed range can lose over kMostLoss. Such a loss is extended linearly,
// so that the logarithm stays finite.
double LogGrowth(double gain) {
  return gain >= -kMostLoss ? std::log1p(gain) : std::log1p(-kMostLoss) + gain + kMostLoss;
}

}  // namespace

void Moments::Add(Amount amount, double times) {
  if (times <= 0) return;
  const Amount deviation = amount - mean_;
  const double pull = times * weight_ / (weight_ + times);
  weight_ += times;
  mean_ += times / weight_ * deviation;
  squares_ += pull * Amount{deviation.sum * deviation.sum, deviation.count * deviation.count};
  products_ += pull * deviation.sum * deviation.count;
}

void Moments::Decay(double factor) {
  weight_ *= factor;
  squares_ = factor * squares_;
  products_ *= factor;
}

double Moments::Variance(Amount direction) const {
  const auto [a, b] = direction;
  const double squares = a * a * squares_.sum + 2 * a * b * products_ + b * b * squares_.count;
  return weight_ > 0 ? std::max(squares, 0.0) / weight_ : 0;
}

// A draw x with mean m multiplies the wealth by (1 + size (x - centre)) exp(size (centre - m)).
// That has a mean of (1 + d) exp(-d) for some d, which is at most 1.
void Wealth::Bet(const Stake& stake, const Round& round) {
  const auto& [direction, centre, size] = stake;
  if (size == 0) return;
  const auto log_factor = [&](double x) { return LogGrowth(size * (x - centre)) + size * centre; };
  log_at_zero_ += round.zeros * log_factor(0) + size * Dot(direction, round.baseline);
  for (const Amount residual : round.residuals)
    log_at_zero_ += log_factor(Dot(direction, residual));
  normal_ += size * round.weight * direction;
}

// Ville's inequality: at the truth, the wealth is unlikely ever to reach 1 / risk.
double Wealth::Floor(double risk) const { return log_at_zero_ + std::log(risk); }

Stake ChooseStake(Amount direction, double centre, double least, double variance, double margin) {
  centre = std::max(centre, least);
  const double fall = centre - least;
  // Kelly's stake is margin / variance, less an allowance for a rare and deep fall.
  const double size = std::min(margin / (variance + margin * fall / 2), kMostLoss / fall);
  return {direction, centre, size > 0 && std::isfinite(size) ? size : 0};
}

}  // namespace viva
