#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace viva {

// Pairs rows with columns, each at most once, so that the sum of `gains[row][column]` is greatest.
// A pair that gains nothing is left out. The Hungarian method.
std::vector<std::pair<std::size_t, std::size_t>> BestPairs(
    const std::vector<std::vector<double>>& gains);

}  // namespace viva
