#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

// What the samplers know of a table. They choose rows by number and are told the outcomes, and know
// nothing of video. docs/sampling.md has their methods. None is thread-safe.

namespace viva {

using RowNumbers = std::vector<std::uint32_t>;

// A round adds about one part in so many to the draws so far, which is the most that it wastes.
constexpr std::size_t kRoundsToDouble = 32;

// Something that is known of the rows for free, and may predict their outcomes. No guarantee
// depends on whether it does.
struct Clue {
  std::string name;
  std::size_t width = 1;      // Above 1, it is a vector such as an embedding.
  std::vector<float> values;  // `width` for each row, on any scale. NaN where it is not known.
  bool trusted = false;       // The user says that a higher value makes a hit likelier.
};

// Rows in the order of time, so that neighbours tend to be alike.
struct Population {
  std::uint32_t size = 0;
  RowNumbers starts;  // In order, the rows that do not follow on from the one before, such as 0.
  std::vector<Clue> clues;
};

// How well each clue alone predicts `outcomes`, which are those of `rows`: the share of their
// variance that it explains out of sample, from 0 to 1. NaN where the rows are too few, or all
// alike.
std::vector<double> RateClues(const Population& population, std::span<const std::uint32_t> rows,
                              std::span<const double> outcomes);

}  // namespace viva
