#pragma once

#include <algorithm>
#include <cstddef>

namespace viva {

// The sums behind a Horvitz-Thompson estimate of one stratum's total. Its clusters are drawn
// without replacement, and each drawn one is then evaluated with a known chance.
class StratumTotals {
 public:
  // Adds an evaluated cluster. Those that hold nothing need not be added.
  void Add(double sum, double count, double chance) {
    ++clusters_;
    nonzero_ += sum != 0;
    seen_sum_ += sum;
    sum /= chance;
    count /= chance;
    sum_ += sum;
    count_ += count;
    squares_.Add(sum, count, 1);
    screening_.Add(sum, count, 1 - chance);
  }

  std::size_t clusters() const { return clusters_; }
  // Those whose sum is not 0. A rare value shows in these alone.
  std::size_t nonzero() const { return nonzero_; }
  double seen_sum() const { return seen_sum_; }
  // Each evaluated cluster also stands for those that the screen passed over.
  double sum() const { return sum_; }
  double count() const { return count_; }

  // Of the estimate of the total of `sum - ratio * count`, as `drawn` of `size` clusters show it,
  // if `planned` of them were drawn.
  double Variance(double ratio, double size, double drawn, double planned) const {
    const double total = sum_ - ratio * count_;
    const double between =
        std::max(0.0, squares_.At(ratio) - total * total / drawn) / std::max(1.0, drawn - 1);
    return size * (size - planned) / planned * between +
           size * std::max(0.0, screening_.At(ratio)) / drawn;
  }

 private:
  // A weighted sum of the squares of `sum - ratio * count`, for any ratio.
  struct Squares {
    void Add(double sum, double count, double weight) {
      sums += weight * sum * sum;
      products += weight * sum * count;
      counts += weight * count * count;
    }
    double At(double ratio) const { return sums - ratio * (2 * products - ratio * counts); }

    double sums = 0;
    double products = 0;
    double counts = 0;
  };

  std::size_t clusters_ = 0;
  std::size_t nonzero_ = 0;
  double seen_sum_ = 0;
  double sum_ = 0;
  double count_ = 0;
  Squares squares_;
  Squares screening_;
};

}  // namespace viva
