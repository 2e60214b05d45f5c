#include "stats/upper_confidence_bound.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace viva {
namespace {

// The bound mixes several bets. Each loses this share of its wealth by a marked draw.
constexpr std::array kStakes{1.0, 0.7, 0.45, 0.25, 0.12, 0.04};

}  // namespace

void UpperConfidenceBound::Add(bool is_marked, double found, double unseen) {
  if (is_marked) {
    ++marked_;
  } else {
    weight_ += 1 / unseen;
    weighted_found_ += found / unseen;
  }
}

// If M rows are marked, a draw is marked with probability p = (M - found) / unseen. A marked draw
// multiplies a wealth by 1 - stake, and any other by exp(stake * p), which averages at most 1.
double UpperConfidenceBound::Most() const {
  if (weight_ == 0) return std::numeric_limits<double>::infinity();
  // The logarithm of each bet's wealth, over 1 / risk, if the probabilities add up to 0.
  std::array<double, kStakes.size()> logs;
  double high = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < logs.size(); ++i) {
    const double stake = kStakes[i];
    const double share = i == 0 ? all_in_ : (1 - all_in_) / (kStakes.size() - 1);
    logs[i] = std::log(share * risk_) + (marked_ > 0 ? marked_ * std::log1p(-stake) : 0);
    high = std::min(high, -logs[i] / stake);
  }
  // Newton's method finds the sum of probabilities at which the total wealth reaches 1 / risk. The
  // wealth is convex in that sum, so every step stays above the answer.
  for (int step = 0; step < 4 && std::isfinite(high); ++step) {
    double wealth = 0;
    double slope = 0;
    for (std::size_t i = 0; i < logs.size(); ++i) {
      const double each = std::exp(logs[i] + kStakes[i] * high);
      wealth += each;
      slope += kStakes[i] * each;
    }
    high -= (wealth - 1) / slope;
  }
  return std::floor((high + weighted_found_) / weight_);
}

}  // namespace viva
