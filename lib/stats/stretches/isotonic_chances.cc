#include "stats/stretches/isotonic_chances.h"

namespace viva {
namespace {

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
        block = {block.tally + below_[block.next].tally, below_[block.next].next};
      below_[level] = levels[level].Seen() == 0 && level > 0 ? below_[level - 1] : block;
    }
    for (int level = size_; level-- > 0;) {
      Block block{levels[level], level + 1};
      while (block.next < size_ && AreOutOfOrder(block.tally, above_[block.next].tally))
        block = {block.tally + above_[block.next].tally, above_[block.next].next};
      above_[level] = levels[level].Seen() == 0 && level + 1 < size_ ? above_[level + 1] : block;
    }
  }

  double Chance(int level, Tally own) const {
    const double high = Fit(level, own + Tally{.hits = kFurtherOutcome});
    const double low = Fit(level, own + Tally{.misses = kFurtherOutcome});
    return high / (1 - low + high);
  }

 private:
  struct Block {
    Tally tally;
    int next = 0;  // The level whose entry has the next block further out.
  };

  double Fit(int level, Tally own) const {
    for (int lower = level - 1, higher = level + 1;;) {
      if (lower >= 0 && AreOutOfOrder(below_[lower].tally, own)) {
        own = own + below_[lower].tally;
        lower = below_[lower].next;
      } else if (higher < size_ && AreOutOfOrder(own, above_[higher].tally)) {
        own = own + above_[higher].tally;
        higher = above_[higher].next;
      } else {
        return own.hits / own.Seen();
      }
    }
  }

  int size_;
  std::vector<Block> below_;  // The highest block of the fit up to each level.
  std::vector<Block> above_;  // The lowest block of the fit from each level on.
};

}  // namespace

std::vector<float> FitIsotonicChances(std::span<const Tally> levels) {
  const PartialFits fits(levels);
  std::vector<float> chances(levels.size());
  for (int level = 0; level < std::ssize(levels); ++level)
    chances[level] = static_cast<float>(fits.Chance(level, levels[level]));
  return chances;
}

}  // namespace viva
