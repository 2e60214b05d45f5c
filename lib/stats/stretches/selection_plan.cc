#include "stats/stretches/selection_plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

namespace viva {
namespace {

// The untested rows that may count, by class, on the two sides of a selection.
struct Sides {
  std::array<RowClass, kChanceClasses> inside{};   // Marked if they miss.
  std::array<RowClass, kChanceClasses> outside{};  // Marked if they hit.
  double hits_inside = 0;                          // Known ones.
  double hits_outside = 0;
};

// Without `rows`, every untested row is counted on both sides.
Sides SidesOf(const Certifier& certifier, std::span<const ChanceClass> classes,
              std::span<const double> chances, const RowMask* rows) {
  Sides sides;
  for (std::uint32_t row = 0; row < classes.size(); ++row) {
    if (!certifier.possible()[row]) continue;
    const bool is_inside = !rows || (*rows)[row];
    if (certifier.outcomes().IsKnown(row)) {
      (is_inside ? sides.hits_inside : sides.hits_outside) += certifier.hits()[row];
      continue;
    }
    if (is_inside) {
      ++sides.inside[classes[row]].rows;
      sides.inside[classes[row]].exposure += certifier.wrong_rows.exposure(row);
    }
    if (!rows || !is_inside) {
      ++sides.outside[classes[row]].rows;
      sides.outside[classes[row]].exposure += certifier.missed_rows.exposure(row);
    }
  }
  for (std::size_t i = 0; i < kChanceClasses; ++i) {
    sides.inside[i].chance = 1 - chances[i];
    sides.outside[i].chance = chances[i];
  }
  return sides;
}

struct Allowances {
  double wrong = 0;
  double missed = 0;
};

double DrawsOf(const SelectionPlan& plan) { return plan.precision.draws + plan.recall.draws; }

// Certifying a higher precision than was asked for shows more hits, and so allows more to be
// missed.
SelectionPlan ForecastAudits(const Sides& sides, Allowances allowances, const PlanGoal& goal) {
  double size = sides.hits_inside;
  double expected_hits = sides.hits_inside;
  double expected_missed = 0;
  for (std::size_t i = 0; i < kChanceClasses; ++i) {
    size += sides.inside[i].rows;
    expected_hits += sides.inside[i].rows * (1 - sides.inside[i].chance);
    expected_missed += sides.outside[i].rows * sides.outside[i].chance;
  }
  const double recall = goal.recall.value_or(1);
  SelectionPlan best;
  for (double share = 1; share > 0.1; share /= 2) {
    const double wrong = share * std::min((1 - goal.precision) * size, size - sides.hits_inside);
    SelectionPlan plan{.precision = ForecastAudit(sides.inside, wrong, allowances.wrong),
                       .expected_hits = expected_hits};
    if (recall == 1) {
      plan.recall.price = goal.price_of_missed;
      plan.recall.draws = goal.price_of_missed * expected_missed;
      return plan;
    }
    if (share < 1 && !plan.precision.is_feasible) break;
    const double missed = (size - wrong) * (1 / recall - 1) - sides.hits_outside;
    plan.recall = ForecastAudit(sides.outside, missed, allowances.missed);
    if (share < 1 && DrawsOf(plan) >= DrawsOf(best)) break;
    best = std::move(plan);
  }
  return best;
}

double BestThreshold(const Sides& both, std::span<const double> chances, Allowances allowances,
                     const PlanGoal& goal) {
  // No row is selected that is nearly sure to miss, even where the precision would allow it.
  constexpr std::array kThresholds{1.0, 0.94, 0.875, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125};
  double best = 1;
  double fewest_draws = HUGE_VAL;
  for (const double threshold : kThresholds) {
    if (!goal.recall && threshold < 0.5) break;
    Sides sides = both;
    for (std::size_t i = 0; i < kChanceClasses; ++i)
      (chances[i] > threshold ? sides.outside : sides.inside)[i] = {};
    const double draws = DrawsOf(ForecastAudits(sides, allowances, goal));
    if (draws >= fewest_draws) continue;
    fewest_draws = draws;
    best = threshold;
  }
  return best;
}

}  // namespace

SelectionPlan PlanRowsToSelect(const Certifier& certifier, std::span<const ChanceClass> classes,
                               std::span<const double> chances, const PlanGoal& goal) {
  RowMask rows = certifier.possible();
  const Allowances allowances{
      certifier.wrong_rows.Allowance(certifier.RolesForPrecision(rows)),
      goal.recall ? certifier.missed_rows.Allowance(certifier.RolesForRecall(rows)) : 0};
  if (goal.recall != 1) {
    const double threshold =
        BestThreshold(SidesOf(certifier, classes, chances, nullptr), chances, allowances, goal);
    for (std::size_t row = 0; row < rows.size(); ++row)
      rows[row] = chances[classes[row]] > threshold;
  }
  rows = certifier.Complete(std::move(rows));
  SelectionPlan plan =
      ForecastAudits(SidesOf(certifier, classes, chances, &rows), allowances, goal);
  plan.rows = std::move(rows);
  return plan;
}

}  // namespace viva
