#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace viva {

// Yields the rows from the highest score down, or from the lowest up, without those whose score is
// NaN. It sorts only as many as are asked for. Ties are scattered.
class Ranking {
 public:
  Ranking() = default;
  // The scores must outlive the ranking.
  Ranking(std::span<const float> scores, bool highest_first)
      : scores_(scores), sign_(highest_first ? -1 : 1) {}

  std::optional<std::uint32_t> Next();

 private:
  using Place = std::pair<float, std::uint32_t>;  // The lowest comes first.

  void SortMore();

  std::span<const float> scores_;
  float sign_ = 1;
  std::vector<Place> sorted_;  // The next is at the back.
  std::optional<Place> last_sorted_;
  std::size_t batch_ = 4096;
};

}  // namespace viva
