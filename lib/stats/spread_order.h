#pragma once

#include <bit>
#include <cstdint>

#include "stats/random.h"

namespace viva {

// Visits the numbers below `size` so that those so far are always about evenly spaced: in
// bit-reversed order, shifted at random. Some come twice.
class SpreadOrder {
 public:
  SpreadOrder(std::uint32_t size, Random& random)
      : size_(size), slots_(std::bit_ceil(size_)), shift_(random.Below(slots_)) {}

  bool IsOver() const { return size_ == 0 || visits_ == slots_; }
  std::uint64_t visits() const { return visits_; }
  // How far apart the numbers so far are, at most.
  std::uint64_t spacing() const { return size_ / std::bit_floor(visits_ | 1); }

  std::uint32_t Next() {
    std::uint64_t slot = shift_;
    for (std::uint64_t bits = visits_++, step = slots_ / 2; bits > 0; bits /= 2, step /= 2)
      slot += bits % 2 * step;
    return static_cast<std::uint32_t>(slot % slots_ * size_ / slots_);
  }

 private:
  std::uint64_t size_;
  std::uint64_t slots_;
  std::uint64_t shift_;
  std::uint64_t visits_ = 0;
};

}  // namespace viva
