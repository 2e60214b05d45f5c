#include "stats/outcome_table.h"

namespace viva {

OutcomeTable::OutcomeTable(const Population& population)
    : states_(population.size), is_start_(states_.size() + 1), available_(population.size) {
  is_start_.front() = true;
  is_start_.back() = true;
  for (const std::uint32_t row : population.starts) {
    if (row < size()) is_start_[row] = true;
  }
}

void OutcomeTable::Propose(std::uint32_t row) {
  states_[row] = RowState::kProposed;
  --available_;
}

bool OutcomeTable::Know(std::uint32_t row, bool hit) {
  if (IsKnown(row)) return false;
  if (states_[row] == RowState::kUnknown) --available_;
  states_[row] = hit ? RowState::kHit : RowState::kMiss;
  ++known_;
  if (!hit) return true;
  ++hits_;
  ++runs_;
  for (const int side : {-1, 1}) {
    const auto other = Beside(row, side);
    if (other && states_[*other] == RowState::kHit) --runs_;
  }
  return true;
}

std::optional<std::uint32_t> OutcomeTable::Beside(std::uint32_t row, int side) const {
  if (is_start_[side < 0 ? row : row + 1]) return std::nullopt;
  return row + side;
}

bool OutcomeTable::IsNear(std::uint32_t row, RowState state, std::uint32_t distance) const {
  for (const int side : {-1, 1}) {
    std::optional<std::uint32_t> other = row;
    for (std::uint32_t step = 0; step < distance && (other = Beside(*other, side)); ++step) {
      if (states_[*other] == state) return true;
    }
  }
  return false;
}

RowNumbers OutcomeTable::Hits() const {
  RowNumbers rows;
  for (std::uint32_t row = 0; row < size(); ++row) {
    if (states_[row] == RowState::kHit) rows.push_back(row);
  }
  return rows;
}

}  // namespace viva
