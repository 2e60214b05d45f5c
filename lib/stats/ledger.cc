#include "stats/ledger.h"

namespace viva {

Ledger::Ledger(const Population& population)
    : marks_(population.size), is_start_(marks_.size() + 1), available_(population.size) {
  is_start_.front() = true;
  is_start_.back() = true;
  for (const std::uint32_t row : population.starts) {
    if (row < size()) is_start_[row] = true;
  }
}

void Ledger::Propose(std::uint32_t row) {
  marks_[row] = Mark::kProposed;
  --available_;
}

bool Ledger::Know(std::uint32_t row, bool hit) {
  if (IsKnown(row)) return false;
  if (marks_[row] == Mark::kUnknown) --available_;
  marks_[row] = hit ? Mark::kHit : Mark::kMiss;
  ++known_;
  if (!hit) return true;
  ++hits_;
  ++runs_;
  for (const int side : {-1, 1}) {
    const auto other = Beside(row, side);
    if (other && marks_[*other] == Mark::kHit) --runs_;
  }
  return true;
}

std::optional<std::uint32_t> Ledger::Beside(std::uint32_t row, int side) const {
  if (is_start_[side < 0 ? row : row + 1]) return std::nullopt;
  return row + side;
}

bool Ledger::IsNear(std::uint32_t row, Mark mark, std::uint32_t distance) const {
  for (const int side : {-1, 1}) {
    std::optional<std::uint32_t> other = row;
    for (std::uint32_t step = 0; step < distance && (other = Beside(*other, side)); ++step) {
      if (marks_[*other] == mark) return true;
    }
  }
  return false;
}

RowNumbers Ledger::Hits() const {
  RowNumbers rows;
  for (std::uint32_t row = 0; row < size(); ++row) {
    if (marks_[row] == Mark::kHit) rows.push_back(row);
  }
  return rows;
}

}  // namespace viva
