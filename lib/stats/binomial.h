#pragma once

#include <cstdint>

namespace viva {

struct Bounds {
  double low = 0;
  double high = 1;
};

// Clopper and Pearson's interval for a share, from a number of draws that was fixed beforehand. It
// holds the truth with a chance of at least `confidence`, however few the draws.
Bounds BinomialBounds(std::int64_t successes, std::int64_t draws, double confidence);

}  // namespace viva
