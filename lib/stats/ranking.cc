#include "stats/ranking.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace viva {
namespace {

// Multiplying by kScatter shuffles row numbers, to break ties; kRestore undoes it.
constexpr std::uint32_t kScatter = 0x9e3779b9;
constexpr std::uint32_t kRestore = 0x144cbc89;
static_assert(kScatter * kRestore == 1);

}  // namespace

std::optional<std::uint32_t> Ranking::Next() {
  if (sorted_.empty()) SortMore();
  if (sorted_.empty()) return std::nullopt;
  const std::uint32_t row = sorted_.back().second * kRestore;
  sorted_.pop_back();
  return row;
}

void Ranking::SortMore() {
  std::optional<Place> cutoff;
  const auto keep_first = [&] {
    std::ranges::nth_element(sorted_, sorted_.begin() + static_cast<std::ptrdiff_t>(batch_));
    cutoff = sorted_[batch_];
    sorted_.resize(batch_);
  };
  for (std::uint32_t row = 0; row < scores_.size(); ++row) {
    const Place place(sign_ * scores_[row], row * kScatter);
    if (std::isnan(place.first) || (cutoff && place > *cutoff)) continue;
    if (last_sorted_ && place <= *last_sorted_) continue;
    sorted_.push_back(place);
    if (sorted_.size() == 2 * batch_) keep_first();
  }
  std::ranges::sort(sorted_, std::greater());
  if (!cutoff) scores_ = {};  // No rows are left to sort.
  if (!sorted_.empty()) last_sorted_ = sorted_.front();
  batch_ *= 8;
}

}  // namespace viva
