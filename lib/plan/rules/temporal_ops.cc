// Replaces each function that reads the rows around its own, such as `track`, with a temporal
// operator. It follows the searches, since tracking rules them out.

#include <algorithm>

#include "core/similarity.h"
#include "plan/columns.h"
#include "plan/join_probes.h"
#include "plan/rules/rule.h"

namespace viva {
namespace {

// Where a column comes from, unchanged.
struct Origin {
  const node::Scan* scan = nullptr;  // Null if that cannot be told.
  std::size_t slot = 0;
};

Origin OriginOf(const Plan& plan, std::size_t slot, const QueryPlan& whole) {
  if (const auto* scan = std::get_if<node::Scan>(&plan.node)) return {scan, slot};
  if (const auto* evaluate = std::get_if<node::Evaluate>(&plan.node)) {
    const BoundExpr& output = *evaluate->outputs[slot];
    const bool passes_on = output.is_input() && output.slot < plan.inputs[0].columns.size();
    return passes_on ? OriginOf(plan.inputs[0], output.slot, whole) : Origin();
  }
  if (plan.inputs.size() != 1 || plan.Is<node::Aggregate, node::MergeWindows, node::Estimate>()) {
    return {};
  }
  const std::size_t passed_on = plan.inputs[0].columns.size();
  if (slot < passed_on) return OriginOf(plan.inputs[0], slot, whole);
  const auto* join = std::get_if<node::Join>(&plan.node);
  return join ? OriginOf(whole.build_sides[whole.join_probes[join->join_probe].side].rows,
                         slot - passed_on, whole)
              : Origin();
}

bool TakesSeveralRows(const BoundExpr& expr) {
  return expr.traits.context != FunctionTraits::Context::kRow;
}

absl::Status AddTemporalOps(node::Evaluate& evaluate, const Plan& input, const QueryPlan& whole);

absl::Status NoTemporalOpFor(const BoundExpr& expr) {
  if (expr.traits.context == FunctionTraits::Context::kTrack) {
    return QueryError("track follows detections that come from one row of a video table, and not ",
                      ToString(*expr.args[0]), "; track first, and join or filter the result");
  }
  if (expr.traits.context == FunctionTraits::Context::kShots)
    return QueryError("shots reads the frames of a video table, and not ", ToString(*expr.args[0]));
  return QueryError("a clip is compared with the frames of a video table, or with a function ",
                    "of those alone, and not with ", ToString(*expr.args[0]->args[0]->args[0]));
}

// Completes an operator whose subplan is to compute `value`, over the columns of its table.
absl::Status AddSubplan(const BoundExpr& expr, const ExprPtr& value, const QueryPlan& whole,
                        node::TemporalOp& op) {
  node::Evaluate subplan{.outputs = {value}};
  if (expr.traits.tracking) {
    op.kind = node::TemporalOp::Kind::kTrack;
    op.tracking = *expr.traits.tracking;
    ASSIGN_OR_RETURN(subplan.outputs[0],
                     op.tracking.observe(value, FrameInputs(*op.table)[kFrameSlot], op.tracking));
    RETURN_IF_ERROR(
        AddTemporalOps(subplan, {node::Scan{op.table}, FrameColumns(*op.table)}, whole));
  } else if (expr.traits.context == FunctionTraits::Context::kShots) {
    op.kind = node::TemporalOp::Kind::kShots;
    op.gives_shots_under_way = expr.name == kShotsShown;
  } else {
    op.kind = node::TemporalOp::Kind::kClip;
    op.offsets = OffsetsOf(expr);
  }
  op.subplan = std::make_shared<node::Evaluate>(Standalone(std::move(subplan), kFrameSlot));
  return absl::OkStatus();
}

// The operator that computes the function's first argument on any row. That argument must read just
// one scanned row, whose frame is in the input.
absl::StatusOr<node::TemporalOp> TemporalOpFor(const BoundExpr& expr, const Plan& input,
                                               const QueryPlan& whole) {
  const bool takes_tracks = expr.traits.tracking && expr.traits.tracking->is_linked;
  const node::Scan* scan = nullptr;
  bool reads_more = false;
  const ExprPtr value = Rewrite(expr.args[0], [&](const ExprPtr& part) -> ExprPtr {
    reads_more |= part->is_join_probe() || (TakesSeveralRows(*part) && !takes_tracks);
    if (!part->is_input()) return nullptr;
    const Origin origin = OriginOf(input, part->slot, whole);
    if (!scan) scan = origin.scan;
    reads_more |= !origin.scan || origin.scan != scan;
    return InputExpr(origin.slot, {part->name, part->type});
  });
  for (std::size_t slot = 0; !reads_more && slot < input.columns.size(); ++slot) {
    const Origin origin = OriginOf(input, slot, whole);
    if (!origin.scan || (scan && origin.scan != scan) || origin.slot != kFrameSlot) continue;
    node::TemporalOp op{.table = origin.scan->table, .frame_slot = slot};
    RETURN_IF_ERROR(AddSubplan(expr, value, whole, op));
    return op;
  }
  return NoTemporalOpFor(expr);
}

// TrackJob::within, of a filter above a scan. It is the same whatever the cache holds.
ExprPtr WithinOf(const ExprPtr& filter, const Plan& input, const TrackJob& job) {
  ExprList plain;
  ExprList tests;
  for (const ExprPtr& conjunct : input.Is<node::Scan>() ? Conjuncts(filter) : ExprList()) {
    if (ReadsSlotsFrom(conjunct, input.columns.size())) continue;
    if (!conjunct->has_call && !HasJoinProbe(conjunct)) {
      plain.push_back(conjunct);
    } else if (job.output == TrackJob::Output::kStays) {
      tests.push_back(conjunct);
    }
  }
  if (!plain.empty())
    tests.insert(tests.begin(), MayPass(Conjunction(std::move(plain)), input.columns.size()));
  return Conjunction(std::move(tests));
}

absl::Status AddTemporalOps(node::Evaluate& evaluate, const Plan& input, const QueryPlan& whole) {
  absl::Status status;
  ExprList replaced;
  const auto to_slot = [&](const ExprPtr& expr) -> ExprPtr {
    if (!TakesSeveralRows(*expr)) return nullptr;
    absl::StatusOr<node::TemporalOp> op = TemporalOpFor(*expr, input, whole);
    if (!op.ok()) {
      status = op.status();
      return expr;
    }
    const std::size_t slot = op->slot = input.columns.size() + Intern(replaced, expr);
    if (replaced.size() > evaluate.temporal_ops.size())
      evaluate.temporal_ops.push_back(*std::move(op));
    return InputExpr(slot, {ToString(*expr), expr->type});
  };
  const auto convert = [&](ExprPtr& root) {
    if (root && Contains(root, TakesSeveralRows)) root = Rewrite(root, to_slot);
  };
  convert(evaluate.filter);
  std::ranges::for_each(evaluate.outputs, convert);
  for (node::TemporalOp& op : evaluate.temporal_ops) {
    op.wanted = MayPass(evaluate.filter, op.slot);
    op.tracking.within = WithinOf(evaluate.filter, input, op.tracking);
  }
  return status;
}

// Adds the operators that track to the count in `tracking`.
absl::Status AddTemporalOpsIn(Plan& plan, const QueryPlan& whole, int& tracking) {
  if (auto* evaluate = std::get_if<node::Evaluate>(&plan.node)) {
    RETURN_IF_ERROR(AddTemporalOps(*evaluate, plan.inputs[0], whole));
    const auto own = std::ranges::count(evaluate->temporal_ops, node::TemporalOp::Kind::kTrack,
                                        &node::TemporalOp::kind);
    if (own > 0) {
      tracking += static_cast<int>(own);
      // Tracking one row costs its whole block of rows, so a search would cost every block.
      if (auto* scan = std::get_if<node::Scan>(&plan.inputs[0].node)) scan->search.reset();
    }
  }
  for (Plan& input : plan.inputs) RETURN_IF_ERROR(AddTemporalOpsIn(input, whole, tracking));
  return absl::OkStatus();
}

// Whether an Estimate draws from a scan whose only temporal operator finds crossings or visits.
bool EstimatesEvents(QueryPlan& plan) {
  return std::ranges::any_of(SampledScansIn(plan), [](const SampledScan& sampled) {
    const std::vector<node::TemporalOp>& ops = sampled.evaluate->temporal_ops;
    return ops.size() == 1 && !ops[0].tracking.has_ids && !ops[0].tracking.is_linked;
  });
}

bool FindsShots(const Plan* plan) {
  const auto* evaluate = std::get_if<node::Evaluate>(&plan->node);
  return evaluate && std::ranges::count(evaluate->temporal_ops, node::TemporalOp::Kind::kShots,
                                        &node::TemporalOp::kind) > 0;
}

}  // namespace

absl::Status PlanTemporalOps(const RuleContext& context, QueryPlan& plan) {
  const Accuracy& accuracy = context.settings.accuracy;
  int tracking = 0;
  for (BuildSide& side : plan.build_sides)
    RETURN_IF_ERROR(AddTemporalOpsIn(side.rows, plan, tracking));
  RETURN_IF_ERROR(AddTemporalOpsIn(plan.root, plan, tracking));
  const Accuracy exact{.seed = accuracy.seed, .model_accuracy = accuracy.model_accuracy};
  if (accuracy != exact && std::ranges::any_of(AllNodes(plan), FindsShots)) {
    return QueryError("shots compares every frame with the next, so it takes no ERROR, RECALL, ",
                      "PRECISION or BUDGET");
  }
  if (tracking == 0 || accuracy == exact ||
      (tracking == 1 && !HasBudget(accuracy) && EstimatesEvents(plan)))
    return absl::OkStatus();
  return QueryError(
      "tracking needs every row in turn, so it takes no RECALL, PRECISION or BUDGET, ",
      "and an ERROR only for a count, sum or avg over one call of crossings or ",
      "visits; for fewer calls, use a table with a lower fps");
}

}  // namespace viva
