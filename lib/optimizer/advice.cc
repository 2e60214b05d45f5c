#include "optimizer/advice.h"

#include "absl/strings/str_format.h"
#include "optimizer/plan_cost.h"
#include "plan/nodes.h"

namespace viva {
namespace {

constexpr double kLongSeconds = 600;
constexpr double kSecondsToMeasure = 5;

std::string Duration(double seconds) {
  const double hours = seconds / 3600;
  if (hours < 1.5) return absl::StrFormat("%.0f minutes", seconds / 60);
  return hours < 48 ? absl::StrFormat("%.1f hours", hours)
                    : absl::StrFormat("%.0f days", hours / 24);
}

std::string AdviceFor(const QueryPlan& plan, const PlanCost& cost) {
  std::pair<std::string, PlanCost::Work> costliest;
  for (const auto& [part, node] : cost.nodes) {
    for (const auto& function : node.functions) {
      if (function.second.seconds >= costliest.second.seconds) costliest = function;
    }
  }
  std::string advice =
      absl::StrFormat("this query should take about %s, for %.0f calls of %s. ",
                      Duration(cost.seconds), costliest.second.count, costliest.first);
  if (const auto scans = NodesOfType<node::Scan>(plan); !scans.empty()) {
    const Table* table = scans[0]->table;
    absl::StrAppend(&advice, "It would help to ingest the videos into a table with a lower fps (",
                    table->name, " has ", table->fps ? absl::StrCat(*table->fps) : "every frame",
                    "), to give a hint (SUGGEST HINTS FOR ", table->name,
                    "), or to accept a looser answer by a WITH clause (ERROR, RECALL, BUDGET or "
                    "MODEL ACCURACY). ");
  }
  return advice + "EXPLAIN shows the plan, and a stop keeps what was computed";
}

}  // namespace

void AdviseIfLong(const QueryPlan& plan, QueryContext& context, const DatabaseOptions& options) {
  if (!options.log) return;
  // A forecast costs as much as a warm query, so it waits until a call is due.
  context.gate()->reached = false;
  context.gate()->open = MostSeconds(plan, context.measurements()) <= kLongSeconds;
  context.Watch([&, watch = Stopwatch(), done = false]() mutable -> absl::Status {
    CallGate& gate = *context.gate();
    if (done || !gate.reached || (gate.open && watch.seconds() < kSecondsToMeasure))
      return absl::OkStatus();
    done = gate.open;
    if (MostSeconds(plan, context.measurements()) > kLongSeconds) {
      ASSIGN_OR_RETURN(const PlanCost cost, Forecast(plan, context, {.most_rows = 16'384}));
      if (cost.seconds > kLongSeconds) {
        done = true;
        options.log(LogLevel::kAdvice, AdviceFor(plan, cost));
        RETURN_IF_ERROR(context.monitor().Report());
      }
    }
    gate.open = true;
    return absl::OkStatus();
  });
}

}  // namespace viva
