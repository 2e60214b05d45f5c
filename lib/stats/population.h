#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

// What the samplers know of a table. They choose rows by number, are told the outcomes, and know
// nothing of video. docs/sampling.md has their methods. No sampler is thread-safe.

namespace viva {

using RowNumbers = std::vector<std::uint32_t>;

// Each round grows the sample by about 1 / kRoundsToDouble, which bounds the draws wasted.
constexpr std::size_t kRoundsToDouble = 32;

// Values that are known of the rows for free, and may predict their outcomes. No guarantee depends
// on whether they do.
struct ProxyScore {
  std::string name;
  std::size_t width = 1;      // Above 1 for a vector, such as an embedding.
  std::vector<float> values;  // `width` for each row, on any scale. NaN where it is not known.
  bool trusted = false;       // The query implies that a higher value makes a hit likelier.
};

// Rows in the order of time, so that neighbours tend to be alike.
struct Population {
  std::uint32_t size = 0;
  RowNumbers starts;  // The sorted rows that do not follow the one before in time, such as 0.
  std::vector<ProxyScore> proxies;
};

// How well each proxy score alone predicts the `outcomes` of `rows`: the share of their variance
// that it explains out of sample, from 0 to 1. NaN where the rows are too few, or all alike.
std::vector<double> RateProxies(const Population& population, std::span<const std::uint32_t> rows,
                                std::span<const double> outcomes);

}  // namespace viva
