#pragma once

#include <span>

namespace viva {

// What rows add to a measure. Only an average uses the count.
struct Amount {
  double sum = 0;
  double count = 0;

  Amount& operator+=(Amount other) { return *this = *this + other; }
  friend Amount operator+(Amount a, Amount b) { return {a.sum + b.sum, a.count + b.count}; }
  friend Amount operator-(Amount a, Amount b) { return {a.sum - b.sum, a.count - b.count}; }
  friend Amount operator*(double k, Amount a) { return {k * a.sum, k * a.count}; }
  friend double Dot(Amount a, Amount b) { return a.sum * b.sum + a.count * b.count; }
};

// The mean and covariance of amounts, in which the recent ones weigh most.
class Moments {
 public:
  void Add(Amount amount, double times);
  void Decay(double factor);

  double Variance(Amount direction) const;

 private:
  double weight_ = 0;
  Amount mean_;
  Amount squares_;
  double products_ = 0;
};

// The draws of one round from one stratum. A residual is a row's amount less its prediction.
struct Round {
  std::span<const Amount> residuals;  // May leave out residuals of 0.
  double zeros = 0;                   // How many were left out.
  // Sums over the draws of 1 / U and of B / U. Before each draw, U rows were unknown, and B was the
  // total of the known amounts and the predicted ones. So its residual had a mean of (truth - B) /
  // U.
  double weight = 0;
  Amount baseline;
};

// The bet on one round, which is chosen before the draws are seen.
struct Stake {
  Amount direction;  // The bet is that a residual's dot product with this is high.
  double centre = 0;
  double size = 0;
};

// The wealth process of a betting confidence sequence (Waudby-Smith and Ramdas), which bets against
// every value of the true amount at once. Its logarithm is linear in that value, so the values that
// it rules out form a half-plane.
class Wealth {
 public:
  void Bet(const Stake& stake, const Round& round);

  // With probability 1 - `risk`, Dot(normal(), truth) is at least this after every round.
  double Floor(double risk) const;
  Amount normal() const { return normal_; }

 private:
  double log_at_zero_ = 0;
  Amount normal_;
};

// The stake on `direction` under which wealth grows fastest against a mean that is off
// by `margin`. The dot product has that `variance`, and is never below `least`.
Stake ChooseStake(Amount direction, double centre, double least, double variance, double margin);

}  // namespace viva
