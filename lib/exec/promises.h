#pragma once

#include <cstdint>

#include "viva/query.h"
#include "viva/result.h"

// What a sampled answer is worth, in words.

namespace viva {

// Working out a bound to show takes time too.
inline constexpr double kSecondsBetweenEstimates = 0.1;

inline double ConfidenceOf(const Accuracy& accuracy) {
  return accuracy.confidence.value_or(kDefaultConfidence);
}

// The query's, or else a fresh one.
std::uint64_t SeedOf(const Accuracy& accuracy);

// Whether sampling reached what was asked, or else why not.
enum class Ending : std::uint8_t { kMet, kSpent, kFailures };

// `bound` is the recall or precision that it did reach.
Guarantee SelectionPromise(const Accuracy& accuracy, Ending ending, double bound);

Guarantee EstimatePromise(const Accuracy& accuracy, Ending ending, bool has_ranges,
                          bool has_groups);

// For a query that a budget cut short, and that can say no more.
Guarantee PartialPromise();

}  // namespace viva
