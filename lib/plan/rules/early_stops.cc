// Tells the nodes below a LIMIT that they may be stopped, so that they compute little ahead. The
// rule is required, since only a watermark separates the runs that a search gives out of order.

#include "plan/columns.h"
#include "plan/rules/rule.h"

namespace viva {
namespace {

// With a watermark, a window is known to be whole as soon as the rows examined are past it, whether
// or not they pass the filter.
void AddWatermarks(Plan& input) {
  for (Plan* below = &input; !below->inputs.empty(); below = below->inputs.data()) {
    auto* evaluate = std::get_if<node::Evaluate>(&below->node);
    if (!evaluate) continue;
    if (below == &input) evaluate->watermark = evaluate->outputs[0];
    if (below->inputs[0].Is<node::Scan>()) evaluate->watermark = RowWindow(0);
  }
}

void MarkEarlyStopsIn(Plan& plan, bool may_stop) {
  if (auto* evaluate = std::get_if<node::Evaluate>(&plan.node)) evaluate->may_stop_early = may_stop;
  if (may_stop && plan.Is<node::MergeWindows>()) AddWatermarks(plan.inputs[0]);
  if (const auto* limit = std::get_if<node::Limit>(&plan.node))
    may_stop |= limit->count.has_value();
  if (plan.Is<node::Sort, node::Over, node::Aggregate, node::Estimate>()) may_stop = false;
  for (Plan& input : plan.inputs) MarkEarlyStopsIn(input, may_stop);
}

}  // namespace

absl::Status MarkEarlyStops(const RuleContext& /*context*/, QueryPlan& plan) {
  for (Plan* tree : plan.Trees()) MarkEarlyStopsIn(*tree, false);
  return absl::OkStatus();
}

}  // namespace viva
