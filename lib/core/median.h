#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <vector>

namespace viva {

// The middle item by `key`, or the later of the two middle ones. There must be some.
template <typename Items, typename Key = std::identity>
auto UpperMedian(const Items& items, Key key = {}) {
  std::vector copy(std::begin(items), std::end(items));
  const auto middle = copy.begin() + std::ssize(copy) / 2;
  std::ranges::nth_element(copy, middle, {}, key);
  return *middle;
}

}  // namespace viva
