#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "plan/columns.h"
#include "plan/plan.h"

// Helpers that build and inspect plan nodes.

namespace viva {

// Puts a node above `input`, with the same columns.
Plan Then(Plan input, auto node) {
  Plan plan{std::move(node), input.columns};
  plan.inputs.push_back(std::move(input));
  return plan;
}

// Puts an Evaluate above `input`. Where possible it is fused with an Evaluate below, so that a
// subquery's models wait for the cheap conditions around it. Calls on several images take a node
// for each image.
absl::StatusOr<Plan> ThenEvaluate(Plan input, ExprPtr filter, const ExprList& outputs);

// The plan's columns as the node above reads them, from `first_slot` on. Those that its top node
// computes with a call are marked costly.
ExprList ColumnsOf(const Plan& plan, std::size_t first_slot = 0);

// The stored columns of a video table, as the node above its scan reads them.
inline ExprList FrameInputs(const Table& table) {
  return ColumnsOf({.columns = FrameColumns(table)});
}

template <typename T>
void AppendAll(std::vector<T>& items, const std::vector<T>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

// Removes the expressions that pass `test`, and returns them. Both lists keep their order.
ExprList TakeIf(ExprList& exprs, const auto& test) {
  const auto taken = std::ranges::stable_partition(exprs, std::not_fn(test));
  ExprList result(taken.begin(), taken.end());
  exprs.erase(taken.begin(), taken.end());
  return result;
}

// Whether any node of the plan runs a function.
bool HasCalls(const Plan& plan);
inline bool BuildSidesHaveCalls(const QueryPlan& plan) {
  return std::ranges::any_of(plan.order,
                             [&](auto side) { return HasCalls(plan.build_sides[side].rows); });
}

// The conjuncts of the node's filter, and its outputs that are not pruned.
ExprList ExprsOf(const node::Evaluate& evaluate);

// The node's distinct calls, with those of its temporal operators.
ExprList AllCallsIn(const node::Evaluate& evaluate);

// Adds `expr` to a node's `outputs`, and returns the input by which the node above reads it.
ExprPtr Carry(ExprList& outputs, const ExprPtr& expr);

// Carries the columns that cost nothing, which are pruned unless a later node has a use for them:
// results are stored by frame, and a hint may read any column.
void CarryInputs(ExprList& outputs, const Plan& input);

// `value`, computed only where the condition holds, and NULL elsewhere.
ExprPtr OnlyIf(const ExprPtr& condition, const ExprPtr& value);

// Whether the calls read at most one column of frames, which is all that a node can decode.
bool FitsOneNode(const node::Evaluate& evaluate);

// Sets `frame_slot` from the node's calls and the columns of its input.
void SetFrameSlot(node::Evaluate& evaluate, const std::vector<Field>& columns);

// Fills in what the rules would, for a node that runs by itself and is in no plan.
node::Evaluate Standalone(node::Evaluate evaluate, std::optional<std::size_t> frame_slot);

// A test that is FALSE for the rows that `filter`, which may be null, rejects without a call and by
// the columns before `slot`. It is TRUE for all others.
ExprPtr MayPass(const ExprPtr& filter, std::size_t slot);

// The condition as WHERE sees it: FALSE where it is NULL.
ExprPtr IsTrue(const ExprPtr& condition);

// Whether an expression over the columns of a scan takes no call, and has one value for each video.
bool IsSameForAVideo(const ExprPtr& expr);

// A scan that searches, or that an Estimate draws from, and the node that follows it.
struct SampledScan {
  node::Scan* scan = nullptr;
  node::Evaluate* evaluate = nullptr;
};
std::vector<SampledScan> SampledScansIn(QueryPlan& plan);

bool ReadsSlotsFrom(const ExprPtr& expr, std::size_t slot);

// Visits the nodes of the root, last first, and then those of the build sides that are used.
void ForEachNode(const QueryPlan& plan, absl::FunctionRef<void(const Plan&)> visit);

// The nodes of one type, in the order of ForEachNode.
template <typename Node>
std::vector<const Node*> NodesOfType(const QueryPlan& plan) {
  std::vector<const Node*> nodes;
  ForEachNode(plan, [&](const Plan& part) {
    if (const auto* node = std::get_if<Node>(&part.node)) nodes.push_back(node);
  });
  return nodes;
}

// Every node of the root and of each build side, used or not, with inputs before their consumers.
std::vector<Plan*> AllNodes(QueryPlan& plan);

// The expressions that AND joins. Null has none.
ExprList Conjuncts(const ExprPtr& condition);
// The AND of the conjuncts, or null if there are none.
ExprPtr Conjunction(ExprList conjuncts);

}  // namespace viva
