#include "stats/stretches/isotonic_chances.h"

#include <algorithm>
#include <cmath>

namespace viva {
namespace {

// A whole further outcome would expect many hits among rows where none was ever seen.
constexpr double kFurtherOutcome = 0.25;

Tally Pooled(Tally a, Tally b) { return {a.hits + b.hits, a.misses + b.misses}; }
double ShareOfHits(Tally tally) { return tally.hits / (tally.hits + tally.misses); }

// Whether two blocks, of which the first has the lower levels, must be pooled. An empty one must.
bool AreOutOfOrder(Tally lower, Tally higher) {
  return lower.hits * higher.misses >= higher.hits * lower.misses;
}

// The isotonic fits of the levels below each level and of those above it, as lists of blocks.
class PartialFits {
 public:
  explicit PartialFits(std::span<const Tally> levels)
      : size_(static_cast<int>(levels.size())), below_(size_), above_(size_) {
    for (int level = 0; level < size_; ++level) {
      Block block{levels[level], level - 1};
      while (block.next >= 0 && AreOutOfOrder(below_[block.next].tally, block.tally))
        block = {Pooled(block.tally, below_[block.next].tally), below_[block.next].next};
      below_[level] = IsEmpty(levels[level]) && level > 0 ? below_[level - 1] : block;
    }
    for (int level = size_; level-- > 0;) {
      Block block{levels[level], level + 1};
      while (block.next < size_ && AreOutOfOrder(block.tally, above_[block.next].tally))
        block = {Pooled(block.tally, above_[block.next].tally), above_[block.next].next};
      above_[level] = IsEmpty(levels[level]) && level + 1 < size_ ? above_[level + 1] : block;
    }
  }

  // The chance at a level, if it had this tally.
  double Chance(int level, Tally own) const {
    const double high = Fit(level, Pooled(own, {kFurtherOutcome, 0}));
    const double low = Fit(level, Pooled(own, {0, kFurtherOutcome}));
    return high / (1 - low + high);
  }

 private:
  struct Block {
    Tally tally;
    int next = 0;  // The level whose entry has the next block further out.
  };

  static bool IsEmpty(Tally tally) { return tally.hits + tally.misses == 0; }

  double Fit(int level, Tally own) const {
    for (int lower = level - 1, higher = level + 1;;) {
      if (lower >= 0 && AreOutOfOrder(below_[lower].tally, own)) {
        own = Pooled(own, below_[lower].tally);
        lower = below_[lower].next;
      } else if (higher < size_ && AreOutOfOrder(own, above_[higher].tally)) {
        own = Pooled(own, above_[higher].tally);
        higher = above_[higher].next;
      } else {
        return ShareOfHits(own);
      }
    }
  }

  int size_;
  std::vector<Block> below_;  // The highest block of the fit up to each level.
  std::vector<Block> above_;  // The lowest block of the fit from each level on.
};

}  // namespace

IsotonicChances FitIsotonicChances(std::span<const Tally> levels) {
  const PartialFits fits(levels);
  IsotonicChances fit;
  for (int level = 0; level < std::ssize(levels); ++level) {
    const auto [hits, misses] = levels[level];
    fit.chances.push_back(static_cast<float>(fits.Chance(level, levels[level])));
    if (hits > 0)
      fit.loss -= hits * std::log(fits.Chance(level, {std::max(hits - 1, 0.0), misses}));
    if (misses > 0)
      fit.loss -= misses * std::log1p(-fits.Chance(level, {hits, std::max(misses - 1, 0.0)}));
  }
  return fit;
}

}  // namespace viva
