#include "stats/binomial.h"

#include <cmath>

namespace viva {
namespace {

double ChanceOfAtMost(std::int64_t successes, std::int64_t draws, double share) {
  const double log_odds = std::log(share) - std::log1p(-share);
  double log_chance = static_cast<double>(draws) * std::log1p(-share);
  double sum = 0;
  for (std::int64_t k = 0; k <= successes; ++k) {
    sum += std::exp(log_chance);
    log_chance += log_odds + std::log(static_cast<double>(draws - k) / static_cast<double>(k + 1));
  }
  return sum;
}

// The share above which so few successes have a chance below `risk`.
double UpperBound(std::int64_t successes, std::int64_t draws, double risk) {
  constexpr int kHalvings = 40;
  Bounds range;
  for (int i = 0; successes < draws && i < kHalvings; ++i) {
    const double middle = (range.low + range.high) / 2;
    const bool is_plausible = ChanceOfAtMost(successes, draws, middle) > risk;
    range = is_plausible ? Bounds{middle, range.high} : Bounds{range.low, middle};
  }
  return range.high;
}

}  // namespace

Bounds BinomialBounds(std::int64_t successes, std::int64_t draws, double confidence) {
  const double risk = (1 - confidence) / 2;
  return {1 - UpperBound(draws - successes, draws, risk), UpperBound(successes, draws, risk)};
}

}  // namespace viva
