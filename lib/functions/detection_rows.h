#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/column.h"

namespace viva {

// A row's detections, without those that are NULL. A column of one row is a constant.
inline std::vector<Detection> DetectionsInRow(const Column& lists, std::size_t row) {
  std::vector<Detection> found;
  if (lists.size() == 1) row = 0;
  const std::vector<std::uint32_t>& offsets = lists.data().offsets;
  for (auto i = offsets[row]; !lists.IsNull(row) && i < offsets[row + 1]; ++i) {
    if (!lists.child(0).IsNull(i)) found.push_back(lists.child(0).Get(i).As<Detection>());
  }
  return found;
}

}  // namespace viva
