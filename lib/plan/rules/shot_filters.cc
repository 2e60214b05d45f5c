// Shows `shots` the conditions on video, metadata and time that are applied to its rows, so that it
// reads no footage for shots that they reject. It follows the temporal operators, and precedes the
// pushdown of filters, which then skips whole videos.

#include <algorithm>

#include "plan/rules/rule.h"

namespace viva {
namespace {

// The temporal operator whose shots the node unnests, if it does.
node::TemporalOp* ShotsUnnestedBy(Plan& plan) {
  const auto* unnest = std::get_if<node::Unnest>(&plan.node);
  auto* rows = unnest ? std::get_if<node::Evaluate>(&plan.inputs[0].node) : nullptr;
  if (!rows || !plan.inputs[0].inputs[0].Is<node::Scan>()) return nullptr;
  const auto shots = std::ranges::find(rows->temporal_ops, node::TemporalOp::Kind::kShots,
                                       &node::TemporalOp::kind);
  return shots == rows->temporal_ops.end() ? nullptr : &*shots;
}

// The conditions are over the columns of `unnest`.
void RestrictShots(Plan& unnest, node::TemporalOp& shots, const ExprList& conditions) {
  auto& rows = std::get<node::Evaluate>(unnest.inputs[0].node);
  const ExprList columns = FrameInputs(*shots.table);
  ExprList on_videos = Conjuncts(rows.filter);
  ExprList on_starts;
  for (const ExprPtr& condition : conditions) {
    // A shot's time and timestamp are those of its first frame.
    bool reads_more = false;
    const ExprPtr of_start = Rewrite(condition, [&](const ExprPtr& part) -> ExprPtr {
      if (part->is_input()) {
        const bool is_kept = part->slot < rows.outputs.size() &&
                             !ReadsSlotsFrom(rows.outputs[part->slot], columns.size()) &&
                             IsSameForAVideo(rows.outputs[part->slot]);
        reads_more |= !is_kept;
        return is_kept ? rows.outputs[part->slot] : part;
      }
      const bool is_time = part->IsScalar(".time");
      if ((!is_time && !part->IsScalar(".timestamp")) || !part->args[0]->is_input() ||
          part->args[0]->slot != rows.outputs.size())
        return nullptr;
      return columns[is_time ? kTimeSlot : kTimestampSlot];
    });
    if (reads_more) continue;
    if (IsSameForAVideo(of_start)) {
      on_videos.push_back(of_start);
    } else {
      // An error is left to the condition itself, which meets it only where a shot does begin.
      on_starts.push_back(MayPass(of_start, columns.size()));
    }
  }
  rows.filter = Conjunction(std::move(on_videos));
  shots.wanted = MayPass(rows.filter, shots.slot);
  if (on_starts.empty()) return;
  shots.starts = std::make_shared<node::Evaluate>(
      Standalone({.outputs = {Conjunction(std::move(on_starts))}}, kFrameSlot));
}

// `conditions` are over the node's columns. No row that fails one matters to the nodes above.
void CarryDownToShots(Plan& plan, ExprList conditions) {
  if (node::TemporalOp* shots = ShotsUnnestedBy(plan))
    return RestrictShots(plan, *shots, conditions);
  if (plan.inputs.empty()) return;
  if (const auto* evaluate = std::get_if<node::Evaluate>(&plan.node)) {
    for (ExprPtr& condition : conditions) condition = Substitute(condition, evaluate->outputs);
    AppendAll(conditions, Conjuncts(evaluate->filter));
  } else if (!plan.Is<node::Distinct, node::Unnest, node::Join>()) {
    conditions.clear();
  }
  std::erase_if(conditions, [&](const ExprPtr& condition) {
    return condition->has_call || condition->node_count > kMaxExprNodes ||
           Contains(condition, &BoundExpr::is_join_probe) ||
           ReadsSlotsFrom(condition, plan.inputs[0].columns.size());
  });
  for (Plan& input : plan.inputs) CarryDownToShots(input, conditions);
}

}  // namespace

absl::Status PushDownShotFilters(const RuleContext& /*context*/, QueryPlan& plan) {
  const auto has_shots = [](Plan* part) { return ShotsUnnestedBy(*part) != nullptr; };
  if (std::ranges::none_of(AllNodes(plan), has_shots)) return absl::OkStatus();
  for (Plan* tree : plan.Trees()) CarryDownToShots(*tree, {});
  return absl::OkStatus();
}

}  // namespace viva
