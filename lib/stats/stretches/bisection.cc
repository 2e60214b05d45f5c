#include "stats/stretches/bisection.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace viva {

// Ties are scattered, so that a round is spread over the table.
bool Bisection::Range::operator<(const Range& other) const {
  constexpr std::uint32_t kScatterTies = 0x9e3779b9;
  return gain != other.gain ? gain < other.gain : begin * kScatterTies < other.begin * kScatterTies;
}

Bisection::Bisection(const RunModel& model, std::span<const ChanceClass> classes,
                     std::span<const float> costs)
    : classes_(classes), costs_(costs) {
  constexpr double kLeastCorrelation = 0.4;
  const std::span<const RunModel::Stretch> stretches = model.stretches();
  Range range;
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    bool is_cut =
        i > 0 && RunModel::Correlation(stretches[i - 1], stretches[i]) < kLeastCorrelation;
    for (std::uint32_t row = stretches[i].begin; row < stretches[i].end; ++row) {
      if (costs[row] < 0) continue;
      if (is_cut || row != range.end || row == 0) {
        Add(range);
        range = {.begin = row, .persistence = model.PersistenceIn(stretches[i])};
        is_cut = false;
      }
      range.end = row + 1;
    }
  }
  Add(range);
}

// A test settles its own row, and about half of the doubt within a run's length.
void Bisection::Add(Range range) {
  constexpr double kShareSettled = 0.6;
  if (range.begin >= range.end) return;
  const double rows = range.end - range.begin;
  const auto [length, flicker] = range.persistence;
  const double settled = 1 + kShareSettled * (1 - flicker) * (rows - 1) * length / (rows + length);
  range.gain =
      settled / rows * std::accumulate(&costs_[range.begin], &costs_[range.end - 1] + 1, 0.0);
  heap_.push_back(range);
  std::ranges::push_heap(heap_, std::less());
}

std::optional<Bisection::Test> Bisection::Next() {
  static const auto kVariances = [] {
    std::array<double, kChanceClasses> variances{};
    for (std::size_t i = 0; i < kChanceClasses; ++i)
      variances[i] = ChanceOfClass(i) * (1 - ChanceOfClass(i));
    return variances;
  }();
  if (heap_.empty()) return std::nullopt;
  std::ranges::pop_heap(heap_, std::less());
  const Range range = heap_.back();
  heap_.pop_back();

  double doubt = 0;
  for (std::uint32_t row = range.begin; row < range.end; ++row) doubt += kVariances[classes_[row]];
  std::uint32_t middle = range.begin;
  for (doubt /= 2; middle + 1 < range.end && (doubt -= kVariances[classes_[middle]]) > 0;) ++middle;

  const auto [length, flicker] = range.persistence;
  for (const auto [begin, end] : {std::array{range.begin, middle}, {middle + 1, range.end}}) {
    if (end - begin > (1 - flicker) * length)
      Add({.begin = begin, .end = end, .persistence = range.persistence});
  }
  return Test{middle, range.gain};
}

}  // namespace viva
