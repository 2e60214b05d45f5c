#include "optimizer/advice.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_format.h"
#include "optimizer/plan_choice.h"
#include "optimizer/plan_cost.h"
#include "plan/nodes.h"

namespace viva {
namespace {

constexpr double kLongSeconds = 600;
constexpr double kSecondsToMeasure = 5;

// The dry run of an estimate over frames is not scaled up to the table, so it needs more rows.
DryRun::Options QuickOptionsFor(const QueryPlan& plan) {
  return {.most_rows = EstimatesOverFrames(plan) ? kForecast.most_rows : 16'384};
}

std::string Duration(double seconds) {
  if (seconds < 90) return absl::StrFormat("%.0f seconds", std::max(seconds, 2.0));
  const double hours = seconds / 3600;
  if (hours < 1.5) return absl::StrFormat("%.0f minutes", seconds / 60);
  return hours < 48 ? absl::StrFormat("%.1f hours", hours)
                    : absl::StrFormat("%.0f days", hours / 24);
}

// As in "should take about 20 minutes, for 1200 calls of ask".
std::string DescribeCost(const PlanCost& cost) {
  std::pair<std::string, PlanCost::Work> costliest;
  for (const auto& [part, node] : cost.nodes) {
    for (const auto& function : node.functions) {
      if (function.second.seconds >= costliest.second.seconds) costliest = function;
    }
  }
  const bool is_rough = !cost.assumption.empty();
  const double calls = costliest.second.count;
  return absl::StrFormat("should take %s %s, for %.0f calls of %s%s%s",
                         cost.Qualifier().empty() ? "about" : cost.Qualifier(),
                         Duration(cost.seconds), is_rough ? RoundForecast(calls) : calls,
                         costliest.first, is_rough ? ", if " : "", cost.assumption);
}

struct LooserQuery {
  std::string clause;
  QueryPlan plan;
};

// The usual WITH clause for a query of this kind, if it can take that and then samples.
std::optional<LooserQuery> Loosened(const PlanWithAccuracy& plan_with) {
  if (auto plan = plan_with({.recall = 0.9, .precision = 0.9}); plan.ok()) {
    const auto certifies = [](const node::Scan* scan) {
      return scan->search && scan->search->kind == node::Search::Kind::kCertified;
    };
    if (std::ranges::none_of(NodesOfType<node::Scan>(*plan), certifies)) return std::nullopt;
    return LooserQuery{"RECALL 0.9, PRECISION 0.9", *std::move(plan)};
  }
  absl::StatusOr<QueryPlan> plan = plan_with({.relative_error = 0.1});
  if (!plan.ok()) return std::nullopt;
  // A relative error alone would have small groups counted in full.
  const auto counts_groups = [](const node::Estimate* estimate) {
    return estimate->keys > 0 && std::ranges::all_of(estimate->measures, [](const auto& measure) {
             return measure.function == FunctionTraits::Estimator::kCount;
           });
  };
  if (std::ranges::none_of(NodesOfType<node::Estimate>(*plan), counts_groups))
    return LooserQuery{"ERROR 10%", *std::move(plan)};
  plan = plan_with({.error = 5, .relative_error = 0.1});
  if (!plan.ok()) return std::nullopt;
  return LooserQuery{"ERROR 10% OR 5", *std::move(plan)};
}

absl::StatusOr<std::string> AdviceFor(const QueryPlan& plan, const PlanCost& cost,
                                      QueryContext& context, const PlanWithAccuracy& plan_with) {
  std::string advice = absl::StrCat("this query ", DescribeCost(cost), ". ");
  if (const auto scans = NodesOfType<node::Scan>(plan); !scans.empty()) {
    const Table* table = scans[0]->table;
    absl::StrAppend(&advice, "It would help to ingest the videos into a table with a lower fps (",
                    table->name, " has ", table->fps ? absl::StrCat(*table->fps) : "every frame",
                    "), or to give a hint (SUGGEST HINTS FOR ", table->name, "). ");
  }
  if (const auto looser = plan_with ? Loosened(plan_with) : std::nullopt) {
    ASSIGN_OR_RETURN(const PlanCost other,
                     Forecast(looser->plan, context, QuickOptionsFor(looser->plan)));
    absl::StrAppend(&advice, "WITH ", looser->clause, " it ",
                    other.is_upper_bound
                        ? "would take no more calls than that, and fewer the more events there are"
                        : DescribeCost(other),
                    ". ");
  }
  return advice + "EXPLAIN shows the plan, and a stop keeps what was computed";
}

}  // namespace

void AdviseIfLong(const QueryPlan& plan, QueryContext& context, const DatabaseOptions& options,
                  PlanWithAccuracy plan_with) {
  if (!options.log) return;
  // A forecast costs as much as a warm query, so it waits until a call is due.
  context.gate()->reached = false;
  context.gate()->open = MostSeconds(plan, context.measurements()) <= kLongSeconds;
  context.Watch([&, plan_with = std::move(plan_with), watch = Stopwatch(),
                 done = false]() mutable -> absl::Status {
    CallGate& gate = *context.gate();
    if (done || !gate.reached || (gate.open && watch.seconds() < kSecondsToMeasure))
      return absl::OkStatus();
    done = gate.open;
    if (MostSeconds(plan, context.measurements()) > kLongSeconds) {
      ASSIGN_OR_RETURN(const PlanCost cost, Forecast(plan, context, QuickOptionsFor(plan)));
      if (cost.seconds > kLongSeconds) {
        done = true;
        ASSIGN_OR_RETURN(const std::string advice, AdviceFor(plan, cost, context, plan_with));
        options.log(LogLevel::kAdvice, advice);
        RETURN_IF_ERROR(context.monitor().Report());
      }
    }
    gate.open = true;
    return absl::OkStatus();
  });
}

}  // namespace viva
