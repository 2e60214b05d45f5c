#pragma once

namespace viva {

// A chance is estimated as if this much more of a hit, and of a miss, had been seen. A whole one
// would expect many hits among rows where none was ever found.
constexpr double kFurtherOutcome = 0.08;

// Some rows, and the weights of the hits and the misses that were seen among them.
struct Tally {
  friend Tally operator+(Tally a, Tally b) {
    return {a.rows + b.rows, a.hits + b.hits, a.misses + b.misses};
  }
  double Seen() const { return hits + misses; }
  double Chance() const { return (hits + kFurtherOutcome) / (Seen() + 2 * kFurtherOutcome); }

  double rows = 0;
  double hits = 0;
  double misses = 0;
};

}  // namespace viva
