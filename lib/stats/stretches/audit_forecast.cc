#include "stats/stretches/audit_forecast.h"

#include <algorithm>
#include <cmath>

namespace viva {
namespace {

// The draws grow without limit as the expected marks near those allowed.
constexpr double kMostAuditLoad = 0.88;

// A stake s costs 1 / s draws for each unit of exposure, and loses -log(1 - s) / s on a marked row.
// The sum of the first and `weight` times the second is least where the odds o of s have
// o - log(1 + o) = 1 / weight, which this solves to within a few percent.
double BestStakeOdds(double weight) {
  constexpr double kMostOdds = 11;
  return std::min(std::sqrt(2 / weight) + 0.75 / weight, kMostOdds);
}

}  // namespace

// With an exposure of e for every row, the bound is low enough once e * (allowed + 1) exceeds the
// allowance and the losses to come. Dinkelbach's method minimises the draws for that, a ratio.
AuditForecast ForecastAudit(std::span<const RowClass> classes, double allowed, double allowance) {
  AuditForecast forecast{.stakes = std::vector<float>(classes.size())};
  double rows = 0;
  double marks = 0;
  for (const RowClass& some : classes) {
    rows += some.rows;
    marks += some.rows * some.chance;
  }
  if (rows <= allowed) return forecast;
  const double too_many = std::floor(std::max(allowed, 0.0)) + 1;
  const double kept = std::min(1.0, kMostAuditLoad * too_many / marks);
  forecast.is_feasible = kept == 1;

  const double most_slack = too_many - kept * marks;
  double ratio = 4 * rows / most_slack * too_many / most_slack;
  double slack = 0;
  double averted = 0;  // The losses that the exposure so far would have been expected to bring.
  constexpr int kSteps = 3;
  for (int step = 0; step < kSteps || slack <= 0; ++step) {
    slack = too_many;
    averted = 0;
    forecast.draws_per_level = 0;
    for (std::size_t i = 0; i < classes.size(); ++i) {
      if (classes[i].rows == 0) continue;
      const double chance = kept * classes[i].chance;
      const double odds = BestStakeOdds(ratio * chance);
      const double stake = odds / (1 + odds);
      const double loss = chance * std::log1p(odds) / stake;
      slack -= classes[i].rows * loss;
      averted += classes[i].exposure * loss;
      forecast.draws_per_level += classes[i].rows / stake;
      forecast.stakes[i] = static_cast<float>(stake);
    }
    ratio = slack > 0 ? forecast.draws_per_level / slack : 4 * ratio;
  }

  constexpr double kRounding = 1.01;  // ExposureBound rounds exposures down.
  forecast.level = kRounding * std::max((allowance - averted) / slack, allowance / too_many);
  double linear_draws = 0;  // As if a row could be drawn again.
  for (std::size_t i = 0; i < classes.size(); ++i) {
    const auto [count, chance, exposure] = classes[i];
    if (count == 0) continue;
    const double rate = std::max(forecast.level - exposure / count, 0.0) / forecast.stakes[i];
    linear_draws += count * rate;
    forecast.draws -= count * std::expm1(-rate);
  }
  // No price exceeds that of testing rows until one is marked.
  forecast.price = std::min(linear_draws / slack, 2 * rows / std::max(marks, 1.0));
  forecast.draws += (1 - kept) * marks * forecast.price;
  return forecast;
}

}  // namespace viva
