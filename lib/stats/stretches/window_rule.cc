#include "stats/stretches/window_rule.h"

#include <algorithm>
#include <utility>

namespace viva {
namespace {

// The range of rows between the starts on the two sides of `row`.
std::pair<std::uint32_t, std::uint32_t> RowsBetweenStarts(const WindowRule& rule,
                                                          std::uint32_t row) {
  const auto next = std::ranges::upper_bound(rule.starts, row);
  return {next == rule.starts.begin() ? 0 : next[-1],
          next == rule.starts.end() ? static_cast<std::uint32_t>(rule.begins.size()) : *next};
}

// The time between two rows, and that from the begin of the earlier to the end of the later.
double TimeBetween(const WindowRule& rule, std::uint32_t a, std::uint32_t b) {
  return rule.begins[std::max(a, b)] - rule.ends[std::min(a, b)];
}
double TimeSpanned(const WindowRule& rule, std::uint32_t a, std::uint32_t b) {
  return rule.ends[std::max(a, b)] - rule.begins[std::min(a, b)];
}

// Visits the first and the last row of each window of `rows`, however short.
template <typename Visit>
void ForEachWindow(const WindowRule& rule, const RowMask& rows, const Visit& visit) {
  for (std::uint32_t row = 0, end = 0; row < rows.size(); ++row) {
    if (!rows[row]) continue;
    if (row >= end) end = RowsBetweenStarts(rule, row).second;
    const std::uint32_t first = row;
    for (std::uint32_t next = row + 1; next < end && TimeBetween(rule, row, next) <= rule.gap;
         ++next)
      row = rows[next] ? next : row;
    visit(first, row);
  }
}

}  // namespace

void WindowRule::DropShort(RowMask& rows) const {
  ForEachWindow(*this, rows, [&](std::uint32_t first, std::uint32_t last) {
    if (TimeSpanned(*this, first, last) < min_duration) std::fill(&rows[first], &rows[last] + 1, 0);
  });
}

// Each look ends a cell of min_duration. A window cannot fit between two looks, or bridge one.
RowNumbers WindowRule::Looks() const {
  RowNumbers rows;
  for (std::uint32_t row = 0, first = 0, end = 0; row < begins.size(); ++row) {
    if (row >= end) end = RowsBetweenStarts(*this, first = row).second;
    if (TimeSpanned(*this, first, row) < min_duration) continue;
    const RowNumbers look = Break(row, -1);
    std::copy_if(look.rbegin(), look.rend(), std::back_inserter(rows),
                 [&](std::uint32_t one) { return one >= first; });
    first = row + 1;
  }
  return rows;
}

RowNumbers WindowRule::Break(std::uint32_t row, int side) const {
  const auto [begin, end] = RowsBetweenStarts(*this, row);
  RowNumbers rows{row};
  while (TimeSpanned(*this, row, rows.back()) <= gap && rows.back() != (side < 0 ? begin : end - 1))
    rows.push_back(rows.back() + side);
  return rows;
}

RowMask WindowRule::Unsupported(const RowMask& hits, const RowMask& rows) const {
  RowMask unsupported(rows.size());
  ForEachWindow(*this, rows, [&](std::uint32_t first, std::uint32_t last) {
    while (first < last && !hits[first]) ++first;
    while (first < last && !hits[last]) --last;
    if (TimeSpanned(*this, first, last) < min_duration)
      std::copy(&hits[first], &hits[last] + 1, &unsupported[first]);
  });
  return unsupported;
}

// On each side of a hit, this bisects the untested rows that its window could reach.
RowNumbers WindowRule::Measure(const RowMask& hits, const RowMask& possible,
                               const OutcomeTable& outcomes) const {
  RowNumbers rows;
  RowNumbers untested;
  for (std::uint32_t hit = 0; hit < hits.size(); ++hit) {
    if (!hits[hit]) continue;
    const auto [begin, end] = RowsBetweenStarts(*this, hit);
    for (const int side : {-1, 1}) {
      untested.clear();
      for (std::uint32_t row = hit, last = hit;
           row != (side < 0 ? begin : end - 1) && TimeSpanned(*this, hit, last) < min_duration;) {
        row += side;
        if (TimeBetween(*this, last, row) > gap) break;
        if (!possible[row]) continue;
        if (outcomes.IsKnown(row)) {
          untested.clear();
          break;
        }
        untested.push_back(last = row);
      }
      if (untested.empty()) continue;
      const RowNumbers look = Break(untested[(untested.size() - 1) / 2], side);
      rows.insert(rows.end(), look.begin(), look.end());
    }
  }
  return rows;
}

}  // namespace viva
