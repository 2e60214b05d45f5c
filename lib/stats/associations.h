#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

// Statistics of series over time, from which hints are suggested. Rows come in order of time, with
// a Restart between two videos.

namespace viva {

// How two conditions, A and B, go together, over the rows where both are known.
class Association {
 public:
  void Add(double time, bool a, bool b);
  void Restart();

  std::int64_t count(bool a, bool b) const { return counts_.at(a).at(b); }
  std::int64_t rows() const {
    return count(false, false) + count(false, true) + count(true, false) + count(true, true);
  }
  // Pearson's coefficient, from -1 to 1; 0 if either condition never varies.
  double correlation() const;
  // The furthest that a row with B lies from one with A, in seconds. Call Restart first.
  double furthest() const { return furthest_; }

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  void Settle(double next_a);

  std::array<std::array<std::int64_t, 2>, 2> counts_{};
  double furthest_ = 0;
  double last_a_ = -kNever;
  std::vector<double> since_;  // The times of B since `last_a_`.
};

// The runs of one value in a series.
class Runs {
 public:
  void Add(double time, bool changed);
  // The next row does not follow the last, so the run that is open may have been of any length.
  void Restart() { start_.reset(); }

  // Only runs whose start and end were both seen count.
  std::int64_t count() const { return count_; }
  double shortest() const { return shortest_; }

 private:
  std::optional<double> start_;
  std::int64_t count_ = 0;
  double shortest_ = std::numeric_limits<double>::infinity();
};

}  // namespace viva
