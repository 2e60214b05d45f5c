#pragma once

#include <cstdint>

namespace viva {

struct Bounds {
  double low = 0;
  double high = 1;
};

// The Clopper-Pearson interval for a proportion, from a number of draws that was fixed beforehand.
// Its coverage is at least `confidence`, however few the draws.
Bounds BinomialBounds(std::int64_t successes, std::int64_t draws, double confidence);

}  // namespace viva
