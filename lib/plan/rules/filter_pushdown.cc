// Shows each scan the filter above it, so that it can skip whole videos or chunks of rows. It
// follows the hints, which rewrite filters.

#include "plan/rules/rule.h"

namespace viva {
namespace {

// A weaker EXISTS that tests only per-video columns, or null if there is none.
ExprPtr PerVideoProbe(const BoundExpr& exists, std::vector<JoinProbe>& join_probes) {
  const JoinProbe& whole = join_probes[exists.slot];
  JoinProbe part{.side = whole.side};
  BoundExpr expr = exists;
  expr.args.clear();
  for (const JoinProbe::Test& test :
       std::span(whole.equal).subspan(whole.any_element != JoinProbe::AnyElement::kNeither)) {
    const ExprPtr& argument = exists.args[test.argument];
    if (IsSameForAVideo(argument)) part.equal.push_back({test.column, Intern(expr.args, argument)});
  }
  if (part.equal.empty()) return nullptr;
  expr.slot = join_probes.size();
  join_probes.push_back(std::move(part));
  return MakeBoundExpr(std::move(expr));
}

void PushDownFilter(Plan& plan, std::vector<JoinProbe>& join_probes) {
  const auto* evaluate = std::get_if<node::Evaluate>(&plan.node);
  if (!evaluate) return;
  if (auto* read = std::get_if<node::Read>(&plan.inputs[0].node)) read->filter = evaluate->filter;
  auto* scan = std::get_if<node::Scan>(&plan.inputs[0].node);
  if (!scan) return;
  ExprList per_video;
  for (ExprPtr conjunct : Conjuncts(evaluate->filter)) {
    // The columns after the scan's own are those of temporal operators.
    if (ReadsSlotsFrom(conjunct, plan.inputs[0].columns.size())) continue;
    if (!IsSameForAVideo(conjunct))
      conjunct = conjunct->kind == BoundExpr::Kind::kExists ? PerVideoProbe(*conjunct, join_probes)
                                                            : nullptr;
    if (conjunct) per_video.push_back(conjunct);
  }
  scan->filter = evaluate->filter;
  scan->video_filter = Conjunction(std::move(per_video));
}

}  // namespace

absl::Status PushDownFilters(const RuleContext& /*context*/, QueryPlan& plan) {
  for (Plan* part : AllNodes(plan)) PushDownFilter(*part, plan.join_probes);
  return absl::OkStatus();
}

}  // namespace viva
