#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

namespace viva {

// Non-maximum suppression. Goes through `found` by falling score, and keeps up to `most` of those
// for which `repeats(better, next)` is false of every one kept so far.
template <typename Scored>
std::vector<Scored> SuppressRepeats(std::vector<Scored> found, const auto& repeats,
                                    std::size_t most = std::numeric_limits<std::size_t>::max()) {
  std::ranges::stable_sort(found, std::greater(), &Scored::score);
  std::vector<Scored> kept;
  for (Scored& next : found) {
    if (kept.size() == most) break;
    if (std::ranges::none_of(kept, [&](const Scored& better) { return repeats(better, next); }))
      kept.push_back(std::move(next));
  }
  return kept;
}

}  // namespace viva
