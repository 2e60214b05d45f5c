#include "vision/assignment.h"

#include <algorithm>
#include <limits>

namespace viva {

std::vector<std::pair<std::size_t, std::size_t>> BestPairs(
    const std::vector<std::vector<double>>& gains) {
  if (gains.empty()) return {};
  constexpr double kFar = std::numeric_limits<double>::infinity();
  // Columns that gain nothing are added until every row can have one. One more starts each path.
  const std::size_t start = std::max(gains.size(), gains[0].size());
  const std::size_t nobody = gains.size();
  const auto cost = [&](std::size_t row, std::size_t column) {
    return column < gains[row].size() ? -std::max(0.0, gains[row][column]) : 0;
  };
  std::vector<double> row_price(gains.size());
  std::vector<double> column_price(start + 1);
  std::vector<std::size_t> owner(start + 1, nobody);
  std::vector<std::size_t> came_from(start + 1);

  // Each row in turn finds the cheapest chain of displacements that ends at a free column.
  for (std::size_t row = 0; row < gains.size(); ++row) {
    std::vector<double> slack(start + 1, kFar);
    std::vector<bool> reached(start + 1);
    std::size_t column = start;
    for (owner[start] = row; owner[column] != nobody;) {
      reached[column] = true;
      const std::size_t displaced = owner[column];
      std::size_t next = start;
      for (std::size_t other = 0; other < start; ++other) {
        if (reached[other]) continue;
        const double through = cost(displaced, other) - row_price[displaced] - column_price[other];
        if (through < slack[other]) {
          slack[other] = through;
          came_from[other] = column;
        }
        if (next == start || slack[other] < slack[next]) next = other;
      }
      const double step = slack[next];
      for (std::size_t other = 0; other <= start; ++other) {
        if (reached[other]) {
          row_price[owner[other]] += step;
          column_price[other] -= step;
        } else {
          slack[other] -= step;
        }
      }
      column = next;
    }
    for (; column != start; column = came_from[column]) owner[column] = owner[came_from[column]];
  }

  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t column = 0; column < start; ++column) {
    if (owner[column] != nobody && cost(owner[column], column) < 0)
      pairs.emplace_back(owner[column], column);
  }
  return pairs;
}

}  // namespace viva
