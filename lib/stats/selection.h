#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "stats/population.h"

namespace viva {

// Picks the rows that pass a costly test, trying as few as its guarantee allows.
class Selection {
 public:
  virtual ~Selection() = default;

  // Rows whose outcomes were not proposed. It comes before the first Propose, as often as need be.
  virtual void Know(std::span<const std::uint32_t> rows, std::span<const std::uint8_t> hits) = 0;

  // Unknown rows to test: at least `fewest` where that wastes little. Empty when it is done.
  virtual RowNumbers Propose(std::size_t fewest) = 0;

  // The outcomes of the first rows proposed. If they are not all, nothing more may be proposed.
  virtual void Observe(std::span<const std::uint8_t> hits) = 0;

  // These may be asked at any moment.
  virtual bool IsDone() const = 0;
  virtual RowNumbers Selected() const = 0;  // In order.
  virtual double Bound() const = 0;  // What the recall, or the precision, of those is at least.
};

// Both hold with `confidence`, whatever the clues. The population must outlive them.

// It selects the rows that are known to pass. By the time that it is done, it has followed every
// run of them to both ends. With a `recall` of 1 it tests every row, the likeliest first.
std::unique_ptr<Selection> SelectForRecall(const Population& population, double recall,
                                           double confidence, std::uint64_t seed);

// It also selects rows that were never tested, as many as it can vouch for, and none that is known
// to fail.
std::unique_ptr<Selection> SelectForPrecision(const Population& population, double precision,
                                              double confidence, std::uint64_t seed);

}  // namespace viva
