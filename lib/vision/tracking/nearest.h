#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "core/shapes.h"

namespace viva {

// A k-d tree of numbered points. Weighing a box against only its nearest few keeps the cost of
// tracking linear, even where boxes lie in a heap.
class NearestPoints {
 public:
  struct Entry {
    Point point;
    std::size_t number = 0;
  };

  NearestPoints() = default;
  explicit NearestPoints(std::vector<Entry> entries);

  // The numbers of the `count` points nearest to `point`, in no particular order.
  std::vector<std::size_t> Near(Point point, std::size_t count) const;

 private:
  std::vector<Entry> entries_;  // The middle of each range splits it, by x and y in turn.
};

}  // namespace viva
