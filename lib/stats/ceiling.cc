#include "stats/ceiling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace viva {
namespace {

// The share of its wealth that each of several gamblers loses by a marked draw.
constexpr std::array kStakes{1.0, 0.7, 0.45, 0.25, 0.12, 0.04};

}  // namespace

void Ceiling::Add(bool is_marked, double found, double unseen) {
  if (is_marked) {
    ++marked_;
  } else {
    weight_ += 1 / unseen;
    weighted_found_ += found / unseen;
  }
}

// If M rows are marked, a draw is with the chance p = (M - found) / unseen. It multiplies a wealth
// by 1 - stake if it is, and by exp(stake * p) if not, which is on average at most 1.
double Ceiling::Most() const {
  if (weight_ == 0) return std::numeric_limits<double>::infinity();
  // The logarithms of the gamblers' wealths, over 1 / risk, where the chances add up to 0.
  std::array<double, kStakes.size()> logs;
  double high = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < logs.size(); ++i) {
    const double stake = kStakes[i];
    const double share = i == 0 ? all_in_ : (1 - all_in_) / (kStakes.size() - 1);
    logs[i] = std::log(share * risk_) + (marked_ > 0 ? marked_ * std::log1p(-stake) : 0);
    high = std::min(high, -logs[i] / stake);
  }
  // Newton's method finds the sum of chances at which they together reach 1 / risk. Their wealth is
  // convex in it, so every step stays above the answer.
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
