#include "exec/operators/ordering.h"

#include <algorithm>

#include "core/interrupt.h"

namespace viva {

int CompareRows(const Batch& batch, std::span<const node::Sort::Key> keys, std::size_t a,
                std::size_t b) {
  for (const auto& [slot, direction] : keys) {
    const Column& column = batch.columns[slot];
    if (column.IsNull(a) != column.IsNull(b))
      return column.IsNull(a) == direction.nulls_first ? -1 : 1;
    if (const int order = Compare(column, a, column, b))
      return (order > 0) == direction.descending ? -1 : 1;
  }
  return 0;
}

Rows SortedRows(const Batch& batch, std::span<const node::Sort::Key> keys, std::size_t count) {
  InterruptCounter check_interrupt;
  const auto before = [&](std::uint32_t a, std::uint32_t b) {
    check_interrupt();
    const int order = CompareRows(batch, keys, a, b);
    return order == 0 ? a < b : order < 0;
  };
  Rows rows = RowRange(0, batch.size);
  if (count < batch.size) {
    std::ranges::nth_element(rows, rows.begin() + static_cast<std::ptrdiff_t>(count), before);
    rows.resize(count);
  }
  if (!std::ranges::is_sorted(rows, before)) std::ranges::sort(rows, before);
  return rows;
}

}  // namespace viva
