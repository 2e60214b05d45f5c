#pragma once

#include <cstddef>

#include "core/column.h"

namespace viva {

// The elements of all lists, at any depth, in the rows from `begin` up to `end`.
inline std::size_t ElementsIn(const Column& column, std::size_t begin, std::size_t end) {
  const Column::Data& data = column.data();
  if (!data.offsets.empty()) {
    const std::size_t first = data.offsets[begin];
    const std::size_t last = data.offsets[end];
    return last - first + ElementsIn(column.child(0), first, last);
  }
  std::size_t count = 0;
  for (const Column& field : data.children) count += ElementsIn(field, begin, end);
  return count;
}

}  // namespace viva
