#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace viva {

// What a row gains by being paired with a column.
struct Gain {
  std::size_t column = 0;
  double amount = 0;
};

// Pairs rows with columns, each at most once, so that the sum of their gains is greatest. Gives
// each row's column. It is the Hungarian method on a sparse graph, so a row costs only as much as
// the rows that compete with it.
std::vector<std::optional<std::size_t>> BestPairs(std::span<const std::vector<Gain>> rows,
                                                  std::size_t columns);

}  // namespace viva
