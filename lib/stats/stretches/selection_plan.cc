#include "stats/stretches/selection_plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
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
      // A row whose test failed is left out, and counts against the recall as a hit would.
      (is_inside && certifier.hits()[row] ? sides.hits_inside : sides.hits_outside) += 1;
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
SelectionPlan ForecastAudits(Sides sides, Allowances allowances, const PlanGoal& goal) {
  double size = sides.hits_inside;
  double expected_hits = sides.hits_inside;
  double expected_missed = 0;
  for (std::size_t i = 0; i < kChanceClasses; ++i) {
    size += sides.inside[i].rows;
    expected_hits += sides.inside[i].rows * (1 - sides.inside[i].chance);
    expected_missed += sides.outside[i].rows * sides.outside[i].chance;
  }
  constexpr double kLeastShareOfAllowed = 0.15;
  // A model errs on a few rows of any event, and a high stake would lose much on the first of them.
  for (RowClass& some : sides.inside)
    some.chance = std::max(some.chance, kLeastShareOfAllowed * (1 - goal.precision));
  const double recall = goal.recall.value_or(1);
  SelectionPlan best;
  for (const double share : {1.0, 0.5, 0.25, 0.125}) {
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
    // A threshold of a half makes the fewest errors, which is worth a few draws.
    constexpr double kDrawsForFewestErrors = 60;
    const double draws = DrawsOf(ForecastAudits(sides, allowances, goal)) +
                         kDrawsForFewestErrors * std::abs(2 * threshold - 1);
    if (draws >= fewest_draws) continue;
    fewest_draws = draws;
    best = threshold;
  }
  return best;
}

// The rows above the threshold, but for holes and islands that are only noise in their chances, and
// would break one event into many windows. Viterbi's algorithm weighs a charge for each edge
// against the errors. The charge is small where the runs are short anyway.
RowMask RowsAbove(double threshold, const OutcomeTable& outcomes,
                  std::span<const ChanceClass> classes, std::span<const double> chances) {
  const auto chance_of = [&](std::uint32_t row) { return chances[classes[row]]; };
  double above = 0;
  double runs = 1;
  for (std::uint32_t row = 1; row < classes.size(); ++row) {
    above += chance_of(row) > threshold;
    runs += chance_of(row) > threshold && chance_of(row - 1) <= threshold;
  }
  const double edge = threshold * (1 - threshold) * std::clamp((above / runs - 1) / 4, 0.0, 3.0);

  // The lead is by how much the best choice so far gains if its last row is selected.
  constexpr std::uint8_t kAsNext = 2;
  RowMask rows(classes.size());
  double lead = 0;
  for (std::uint32_t row = 0; row < rows.size(); ++row) {
    lead = std::clamp(lead, -edge, edge) + chance_of(row) - threshold;
    if (outcomes.IsKnown(row)) lead = outcomes[row] == RowState::kHit ? HUGE_VAL : -HUGE_VAL;
    rows[row] = std::abs(lead) < edge ? kAsNext : lead > 0;
  }
  for (std::uint8_t next = lead > 0; std::uint8_t& row : std::views::reverse(rows))
    next = row = row == kAsNext ? next : row;
  return rows;
}

}  // namespace

SelectionPlan PlanRowsToSelect(const Certifier& certifier, std::span<const ChanceClass> classes,
                               std::span<const double> chances, const PlanGoal& goal,
                               RowMask last) {
  RowMask rows = certifier.possible();
  const Allowances allowances{
      certifier.wrong_rows.Allowance(certifier.RolesForPrecision(rows)),
      goal.recall ? certifier.missed_rows.Allowance(certifier.RolesForRecall(rows)) : 0};
  const auto plan_for = [&](RowMask some) {
    some = certifier.Complete(std::move(some));
    SelectionPlan plan =
        ForecastAudits(SidesOf(certifier, classes, chances, &some), allowances, goal);
    plan.rows = std::move(some);
    return plan;
  };
  if (goal.recall == 1) return plan_for(std::move(rows));
  const double threshold =
      BestThreshold(SidesOf(certifier, classes, chances, nullptr), chances, allowances, goal);
  SelectionPlan fresh = plan_for(RowsAbove(threshold, certifier.outcomes(), classes, chances));
  if (last.empty()) return fresh;
  SelectionPlan kept = plan_for(std::move(last));
  constexpr double kMostExcess = 1.2;  // A fresh plan was picked by forecasts, which flatter it.
  const bool keeps = kept.precision.is_feasible && kept.recall.is_feasible &&
                     DrawsOf(kept) < kMostExcess * DrawsOf(fresh);
  return keeps ? std::move(kept) : std::move(fresh);
}

}  // namespace viva
