#include "exec/search/sample_forecast.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/values.h"
#include "exec/search/candidate_set.h"
#include "plan/nodes.h"

namespace viva {
namespace {

// A share of the items, in evenly spread runs of `run` neighbours.
Rows EvenlySpread(const Rows& items, double share, std::size_t run = 1) {
  Rows chosen;
  double owed = 0.5;
  for (std::size_t begin = 0; begin < items.size(); begin += run) {
    owed += share;
    if (owed < 1) continue;
    owed -= 1;
    chosen.insert(chosen.end(), items.data() + begin,
                  items.data() + std::min(items.size(), begin + run));
  }
  return chosen;
}

// So many draws, each of which would show a fault by this chance, rule the fault out.
double DrawsToRuleOut(double chance, const Accuracy& asked) {
  return std::log(2 / (1 - ConfidenceOf(asked))) / chance;
}

void AssumeProxyShowsEvents(const QueryContext& context) {
  context.metrics->Account([](QueryMetrics::NodeWork& work) {
    work.assumption = absl::StrFormat("events fill %.0f%% of the footage and a proxy shows them",
                                      100 * kAssumedShareOfMatches);
  });
}

// The draws of a search among so many rows. It is infinite if every row must be tested.
double DrawsOfCertificate(const node::Search& search, double rows, double seconds_each) {
  constexpr double kDrawsToLearnProxy = 300;
  const Accuracy& asked = search.accuracy;
  double draws = 0;
  if (asked.precision) draws += kDrawsToLearnProxy + DrawsToRuleOut(1 - *asked.precision, asked);
  if (!asked.recall) return draws + std::sqrt(rows);
  const double recall = *asked.recall;
  const double audit = DrawsToRuleOut(kAssumedShareOfMatches * (1 - recall) / recall, asked);
  if (search.min_duration <= 0) return draws + audit;
  // A look in every min_duration serves for any recall. It takes enough rows to span the gap.
  const double looks = rows * (seconds_each + search.gap.value_or(0)) / search.min_duration;
  return draws + std::min(audit, looks);
}

}  // namespace

CertifiedForecast ForecastCertified(const node::Search& search, const CertifiedRows& rows,
                                    const QueryContext& context) {
  constexpr std::size_t kMostRowsOfEvent = 32;
  AssumeProxyShowsEvents(context);
  const auto open = static_cast<double>(rows.open.size());
  const double all = open * context.metrics->work().scale;
  const std::size_t run = std::clamp<std::size_t>(rows.open.size() / 200, 1, kMostRowsOfEvent);
  double drawn = std::min(1.0, DrawsOfCertificate(search, all, rows.seconds_each) / all);
  // Without a PRECISION, every row that is given is confirmed.
  double confirmed =
      search.accuracy.precision
          ? 0
          : std::max(0.0, kAssumedShareOfMatches - static_cast<double>(rows.known_hits) / open);
  if (const auto budget = search.accuracy.budget_calls) {
    const double affordable = static_cast<double>(*budget) / all;
    confirmed = std::min(confirmed, affordable);
    drawn = std::min(drawn, affordable - confirmed);
  }
  CertifiedForecast forecast{EvenlySpread(rows.unknown, drawn),
                             EvenlySpread(rows.open, kAssumedShareOfMatches, run)};
  const Rows runs = EvenlySpread(rows.unknown, confirmed, run);
  AppendAll(forecast.tested, runs);
  // The next node would test any other row that a search without a PRECISION gave.
  if (!search.accuracy.precision) forecast.selected = runs;
  return forecast;
}

Rows ForecastFurtherDraws(const node::Estimate& estimate, const DrySample& sample,
                          const QueryContext& context) {
  const auto is_made_up = [&](std::size_t slot) {
    return !estimate.lineage[slot] || estimate.lineage[slot]->has_call;
  };
  const auto adds_made_up = [&](const node::Estimate::Measure& measure) {
    return measure.function != FunctionTraits::Estimator::kCount &&
           std::ranges::any_of(measure.arguments, is_made_up);
  };
  const double lacking = sample.usual_draws - static_cast<double>(sample.draws);
  if (lacking <= 0 || std::ranges::none_of(estimate.measures, adds_made_up)) return {};
  context.metrics->Account([](QueryMetrics::NodeWork& work) {
    work.assumption = "the values vary by about twice their mean, or a quarter of their range";
  });
  return EvenlySpread(RowRange(0, sample.rows),
                      std::min(1.0, lacking / static_cast<double>(sample.rows)));
}

Rows ForecastEventBlocks(const node::Estimate& estimate, const Rows& unknown,
                         const QueryContext& context) {
  // Events reach into more blocks than they fill.
  constexpr double kShareOfBusyBlocks = 2 * kAssumedShareOfMatches;
  // The variance of what a busy block adds, over the square of its mean.
  constexpr double kRelativeVariance = 0.5;
  // In blocks' worth of calls: a busy block has margins, and an idle one is drawn more seldom and
  // is mostly screened.
  constexpr double kCallsOfBusyBlock = 1.7;
  constexpr double kCallsOfIdleBlock = 0.15;
  constexpr double kFewestBlocksToTell = 100;

  const double blocks = static_cast<double>(unknown.size()) * context.metrics->work().scale;
  const double error = estimate.accuracy.relative_error.value_or(0);
  // The draws for groups, or for an absolute error, depend on counts that nothing foretells.
  if (estimate.keys > 0 || error == 0 || blocks < kFewestBlocksToTell) {
    context.metrics->Account([](QueryMetrics::NodeWork& work) { work.is_upper_bound = true; });
    return unknown;
  }
  AssumeProxyShowsEvents(context);
  const double needed = DrawsToRuleOut(error * error / kRelativeVariance, estimate.accuracy);
  const double drawn = needed / (needed + kShareOfBusyBlocks * blocks);
  return EvenlySpread(unknown,
                      drawn * std::lerp(kCallsOfIdleBlock, kCallsOfBusyBlock, kShareOfBusyBlocks));
}

}  // namespace viva
