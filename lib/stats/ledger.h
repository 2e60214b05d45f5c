#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "stats/population.h"

namespace viva {

enum class Mark : std::uint8_t { kUnknown, kProposed, kMiss, kHit };

// What a search has learnt of each row.
class Ledger {
 public:
  explicit Ledger(const Population& population);

  Mark operator[](std::uint32_t row) const { return marks_[row]; }
  bool IsKnown(std::uint32_t row) const { return marks_[row] >= Mark::kMiss; }
  void Propose(std::uint32_t row);
  // It returns false, and does nothing, if the row was known.
  bool Know(std::uint32_t row, bool hit);

  // The row before (-1) or after (1), if the two follow on.
  std::optional<std::uint32_t> Beside(std::uint32_t row, int side) const;
  // Whether another row at most so far off has the mark, with no start between them.
  bool IsNear(std::uint32_t row, Mark mark, std::uint32_t distance) const;
  RowNumbers Hits() const;

  std::uint32_t size() const { return static_cast<std::uint32_t>(marks_.size()); }
  std::uint32_t known() const { return known_; }
  std::uint32_t available() const { return available_; }  // Neither known nor proposed.
  std::uint32_t hits() const { return hits_; }
  std::uint32_t runs() const { return runs_; }  // Of hits that follow on.

 private:
  std::vector<Mark> marks_;
  std::vector<bool> is_start_;
  std::uint32_t available_;
  std::uint32_t known_ = 0;
  std::uint32_t hits_ = 0;
  std::uint32_t runs_ = 0;
};

}  // namespace viva
