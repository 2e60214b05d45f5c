#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>

#include "core/batch.h"
#include "plan/plan.h"

namespace viva {

// A whole number that orders as the row's number, date or timestamp does. The row must not be NULL.
inline std::int64_t OrderKey(const Column::Data& column, std::size_t row) {
  if (column.doubles.empty()) return column.ints[row];
  constexpr std::int64_t kGreatest = std::numeric_limits<std::int64_t>::max();
  if (std::isnan(column.doubles[row])) return kGreatest;
  const auto bits = std::bit_cast<std::int64_t>(column.doubles[row] + 0.0);  // Turns -0 into 0.
  return bits < 0 ? bits ^ kGreatest : bits;
}

// Negative if row `a` sorts before row `b`, and 0 if they tie.
int CompareRows(const Batch& batch, std::span<const node::Sort::Key> keys, std::size_t a,
                std::size_t b);

// Returns the first `count` rows in the order of the keys. The sort is stable.
Rows SortedRows(const Batch& batch, std::span<const node::Sort::Key> keys, std::size_t count);

}  // namespace viva
