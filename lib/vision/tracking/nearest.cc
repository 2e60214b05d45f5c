#include "vision/tracking/nearest.h"

#include <algorithm>

namespace viva {
namespace {

using NumberedPoint = NearestPoints::Entry;

void SplitAtMedians(std::span<NumberedPoint> entries, bool by_x) {
  if (entries.size() < 2) return;
  const std::size_t middle = entries.size() / 2;
  std::ranges::nth_element(entries, entries.begin() + std::ssize(entries) / 2, {},
                           [&](const NumberedPoint& entry) {
                             return std::pair(by_x ? entry.point.x : entry.point.y, entry.number);
                           });
  SplitAtMedians(entries.first(middle), !by_x);
  SplitAtMedians(entries.subspan(middle + 1), !by_x);
}

struct NearestSearch {
  void Visit(std::span<const NumberedPoint> entries, bool by_x) {
    if (entries.empty()) return;
    const std::size_t middle = entries.size() / 2;
    const double dx = point.x - entries[middle].point.x;
    const double dy = point.y - entries[middle].point.y;
    const double across = by_x ? dx : dy;
    Visit(across < 0 ? entries.first(middle) : entries.subspan(middle + 1), !by_x);
    if (!IsWithinReach(across * across)) return;
    if (IsWithinReach(dx * dx + dy * dy)) {
      if (best.size() == count) {
        std::ranges::pop_heap(best);
        best.pop_back();
      }
      best.emplace_back(dx * dx + dy * dy, entries[middle].number);
      std::ranges::push_heap(best);
    }
    Visit(across < 0 ? entries.subspan(middle + 1) : entries.first(middle), !by_x);
  }

  bool IsWithinReach(double squared) const {
    return best.size() < count || squared < best.front().first;
  }

  Point point;
  std::size_t count = 0;
  std::vector<std::pair<double, std::size_t>> best{};  // A heap, by squared distance.
};

}  // namespace

NearestPoints::NearestPoints(std::vector<Entry> entries) : entries_(std::move(entries)) {
  SplitAtMedians(entries_, true);
}

std::vector<std::size_t> NearestPoints::Near(Point point, std::size_t count) const {
  std::vector<std::size_t> numbers;
  numbers.reserve(std::min(count, entries_.size()));
  if (entries_.size() <= count) {
    for (const Entry& entry : entries_) numbers.push_back(entry.number);
    return numbers;
  }
  NearestSearch search{point, count};
  search.best.reserve(count);
  search.Visit(entries_, true);
  for (const auto& [distance, number] : search.best) numbers.push_back(number);
  return numbers;
}

}  // namespace viva
