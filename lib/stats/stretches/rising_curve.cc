#include "stats/stretches/rising_curve.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace viva {
namespace {

double LossAt(Tally tally, double chance) {
  return -(tally.hits > 0 ? tally.hits * std::log(chance) : 0) -
         (tally.misses > 0 ? tally.misses * std::log1p(-chance) : 0);
}

Tally TotalOf(std::span<const Tally> levels) {
  return std::accumulate(levels.begin(), levels.end(), Tally());
}

// A rise of the chance just below a level.
struct Rise {
  int level = 0;
  Tally below;
  Tally above;
  double loss = 0;
};

// The rises at the levels that have rows, with outcomes on both sides.
std::vector<Rise> RisesIn(std::span<const Tally> levels) {
  std::vector<Tally> above(levels.size() + 1);
  for (std::size_t i = levels.size(); i-- > 0;) above[i] = above[i + 1] + levels[i];
  std::vector<Rise> rises;
  Tally below;
  for (int level = 0; level < std::ssize(levels); below = below + levels[level++]) {
    const double floor = below.Chance();
    const double ceiling = above[level].Chance();
    if (levels[level].rows == 0 || below.misses == 0 || above[level].hits == 0 || floor >= ceiling)
      continue;
    rises.push_back(
        {level, below, above[level], LossAt(below, floor) + LossAt(above[level], ceiling)});
  }
  return rises;
}

// A logistic curve from a floor to a ceiling.
struct RisingCurve {
  double ShareAt(int level) const { return 1 / (1 + std::exp((middle - level) / width)); }
  double ChanceAt(double share) const { return floor + (ceiling - floor) * share; }

  double middle = 0;
  double width = 0;
  double floor = 0;
  double ceiling = 0;
  double loss = 0;
};

// Fits the floor and the ceiling by expectation and maximisation.
RisingCurve FitCurve(std::span<const Tally> levels, const Rise& rise, double width) {
  RisingCurve curve{rise.level - 0.5, width, rise.below.Chance(), rise.above.Chance()};
  std::vector<std::pair<Tally, double>> seen;
  for (int level = 0; level < std::ssize(levels); ++level) {
    if (levels[level].Seen() > 0) seen.emplace_back(levels[level], curve.ShareAt(level));
  }
  constexpr int kSteps = 4;
  for (int step = 0; step < kSteps; ++step) {
    Tally low;
    Tally high;
    for (const auto& [tally, share] : seen) {
      const double chance = curve.ChanceAt(share);
      const double hits = tally.hits / chance;
      const double misses = tally.misses / (1 - chance);
      low = low +
            Tally{0, hits * (1 - share) * curve.floor, misses * (1 - share) * (1 - curve.floor)};
      high = high + Tally{0, hits * share * curve.ceiling, misses * share * (1 - curve.ceiling)};
    }
    curve.floor = low.Chance();
    curve.ceiling = high.Chance();
  }
  for (const auto& [tally, share] : seen) curve.loss += LossAt(tally, curve.ChanceAt(share));
  return curve;
}

}  // namespace

double LossOfOneChance(std::span<const Tally> levels) {
  const Tally total = TotalOf(levels);
  return LossAt(total, total.Chance());
}

double LossOfBestStep(std::span<const Tally> levels) {
  double loss = HUGE_VAL;
  for (const Rise& rise : RisesIn(levels)) loss = std::min(loss, rise.loss);
  return loss;
}

// Together with the further outcome, this expects a hundredth of the hits to be at those levels.
std::vector<Tally> WithFewHitsWhereIdle(std::vector<Tally> levels) {
  constexpr double kShareOfHits = 0.01;
  const std::vector<Rise> rises = RisesIn(levels);
  if (rises.empty()) return levels;
  const Rise best = std::ranges::min(rises, {}, &Rise::loss);
  const double hidden_hits = kShareOfHits * best.above.rows * best.above.Chance();
  for (int level = 0; level < best.level && levels[level].hits < 0.5; ++level)
    levels[level].misses += kFurtherOutcome * levels[level].rows / hidden_hits;
  return levels;
}

std::vector<float> FitRisingCurve(std::span<const Tally> levels) {
  constexpr std::size_t kMostPlaces = 12;
  constexpr std::array kWidths{0.15, 0.4, 1.0, 2.5, 6.0, 16.0};
  std::vector<Rise> rises = RisesIn(levels);
  if (rises.empty())
    return std::vector(levels.size(), static_cast<float>(TotalOf(levels).Chance()));
  // A gentle curve may fit best at a place where a step fits badly.
  const double most_loss = 1.3 * std::ranges::min(rises, {}, &Rise::loss).loss + 3;
  std::ranges::sort(rises, {}, &Rise::loss);
  std::erase_if(rises, [&](const Rise& rise) { return rise.loss > most_loss; });

  std::vector<RisingCurve> curves;
  for (std::size_t i = 0; i < rises.size(); i += rises.size() / kMostPlaces + 1) {
    for (const double width : kWidths) curves.push_back(FitCurve(levels, rises[i], width));
  }
  const double least_loss = std::ranges::min(curves, {}, &RisingCurve::loss).loss;
  std::erase_if(curves, [&](const RisingCurve& curve) { return curve.loss > least_loss + 4; });
  double total = 0;
  for (const RisingCurve& curve : curves) total += std::exp(least_loss - curve.loss);
  std::vector<float> chances(levels.size());
  for (const RisingCurve& curve : curves) {
    const double weight = std::exp(least_loss - curve.loss) / total;
    for (int level = 0; level < std::ssize(levels); ++level)
      chances[level] += static_cast<float>(weight * curve.ChanceAt(curve.ShareAt(level)));
  }
  return chances;
}

}  // namespace viva
