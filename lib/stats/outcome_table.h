#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stats/population.h"

namespace viva {

enum class RowState : std::uint8_t { kUnknown, kProposed, kMiss, kHit };

// The state of each row during a search, with counts of its hits and of their runs.
class OutcomeTable {
 public:
  explicit OutcomeTable(const Population& population);

  RowState operator[](std::uint32_t row) const { return states_[row]; }
  bool IsKnown(std::uint32_t row) const { return states_[row] >= RowState::kMiss; }
  void Propose(std::uint32_t row);
  // Returns false, and does nothing, if the row was known.
  bool Know(std::uint32_t row, bool hit);

  // The row before (-1) or after (1), unless one of Population::starts separates the two.
  std::optional<std::uint32_t> Beside(std::uint32_t row, int side) const;
  // Whether another row within `distance` has this state, with no start between them.
  bool IsNear(std::uint32_t row, RowState state, std::uint32_t distance) const;
  RowNumbers Hits() const;

  std::uint32_t size() const { return static_cast<std::uint32_t>(states_.size()); }
  std::uint32_t known() const { return known_; }
  std::uint32_t available() const { return available_; }  // Neither known nor proposed.
  std::uint32_t hits() const { return hits_; }
  std::uint32_t runs() const { return runs_; }  // Maximal runs of adjacent hits.

 private:
  std::vector<RowState> states_;
  std::vector<bool> is_start_;
  std::uint32_t available_;
  std::uint32_t known_ = 0;
  std::uint32_t hits_ = 0;
  std::uint32_t runs_ = 0;
};

}  // namespace viva
