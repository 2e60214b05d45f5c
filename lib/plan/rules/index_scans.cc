// Lets a vector index choose the rows of a scan that is sorted by similarity to a constant, and
// limited. An index may miss a near row.

#include "plan/rules/rule.h"

namespace viva {
namespace {

void ChooseIndex(const node::Sort& sort, Plan& input, const BindContext& bind_context) {
  const auto* evaluate = std::get_if<node::Evaluate>(&input.node);
  auto* scan = evaluate ? std::get_if<node::Scan>(&input.inputs[0].node) : nullptr;
  const auto [slot, direction] = sort.keys[0];
  if (!scan || !sort.wanted || !direction.descending || direction.nulls_first) return;
  const BoundExpr& key = *evaluate->outputs[slot];
  if (!key.traits.may_use_index || !key.args[1]->is_constant() || key.args[1]->constant.IsNull(0))
    return;
  for (const IndexEntry& index : scan->table->indexes) {
    const absl::StatusOr<ExprPtr> vector = BindIndex(index, *scan->table, bind_context);
    if (!vector.ok() || (*vector)->id != key.args[0]->id) continue;
    scan->nearest = {&index, *vector, key.args[1]->value().As<Value::Vector>(), *sort.wanted,
                     sort.spacing ? sort.spacing->gap : 0};
    return;
  }
}

}  // namespace

absl::Status PlanIndexScans(const RuleContext& context, QueryPlan& plan) {
  for (Plan* part : AllNodes(plan)) {
    if (const auto* sort = std::get_if<node::Sort>(&part->node))
      ChooseIndex(*sort, part->inputs[0], context.bind_context);
  }
  return absl::OkStatus();
}

}  // namespace viva
