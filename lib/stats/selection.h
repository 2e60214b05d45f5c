#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "stats/population.h"

namespace viva {

// An outcome is 1 for a hit, 0 for a miss, or this for a test that gave no answer. The bound on
// recall takes such a row for a hit.
constexpr std::uint8_t kTestFailed = 2;

// Picks the rows that pass a costly test, trying as few as its guarantee allows.
class Selection {
 public:
  virtual ~Selection() = default;

  // Adds outcomes that were not proposed, such as cached ones. Call it only before the first
  // Propose.
  virtual void Know(std::span<const std::uint32_t> rows, std::span<const std::uint8_t> hits) = 0;

  // Unknown rows to test: at least `fewest` where that wastes little. Empty once IsDone.
  virtual RowNumbers Propose(std::size_t fewest) = 0;

  // The outcomes of the first rows proposed. If they are not all, nothing more may be proposed.
  virtual void Observe(std::span<const std::uint8_t> hits) = 0;

  // The next three may be called at any moment.
  virtual bool IsDone() const = 0;
  virtual RowNumbers Selected() const = 0;  // In order.
  virtual double Bound() const = 0;         // A lower bound on the recall of Selected.
};

// Selects the rows that are known to pass. Once done, it has followed every run of them to both
// ends. With a `recall` of 1 it tests every row, the likeliest first. The guarantee holds with
// `confidence`, whatever the proxy scores. The population must outlive the selection.
std::unique_ptr<Selection> SelectForRecall(const Population& population, double recall,
                                           double confidence, std::uint64_t seed);

}  // namespace viva
