#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/column.h"

namespace viva {

// Columns of equal length, except that a pruned column may have any size.
struct Batch {
  std::size_t size = 0;
  std::vector<Column> columns;

  // Each row needs a conforming value for each field.
  static Batch Of(std::span<const Field> fields, std::span<const std::vector<Value>> rows);
  // Requires at least one batch, and the same types in all.
  static Batch Concatenate(std::span<const Batch> batches);

  Batch Take(const Rows& rows) const;
  Batch Slice(std::size_t begin, std::size_t end) const;
};

}  // namespace viva
