#include <algorithm>
#include <utility>

#include "core/status.h"
#include "plan/bound_select.h"
#include "plan/nodes.h"

namespace viva {
namespace {

// With a LIMIT, calls that only the outputs need wait until the rows are chosen. Returns the
// outputs over `early`, to which it adds what must be computed before.
ExprList DeferCalls(const BoundSelect& select, const Plan& rows, ExprList& early) {
  const bool limited = (select.limit.count || select.limit.offset > 0) && !select.distinct;
  ExprList choosing = Conjuncts(select.filter);
  for (const auto& key : select.order_by) choosing.push_back(key.expr);
  const ExprList needed_anyway = CallsIn(choosing);
  const auto can_wait = [&](const BoundExpr& expr) {
    return limited && expr.kind == BoundExpr::Kind::kCall &&
           std::ranges::count(needed_anyway, expr.id, &BoundExpr::id) == 0;
  };
  ExprList outputs;
  for (const auto& output : select.outputs) {
    outputs.push_back(Rewrite(output.expr, [&](const ExprPtr& expr) -> ExprPtr {
      if (Contains(expr, can_wait)) return nullptr;
      return expr->is_constant() && expr != output.expr ? expr : Carry(early, expr);
    }));
  }

  if (std::ranges::any_of(outputs, &BoundExpr::has_call)) CarryInputs(early, rows);
  return outputs;
}

// Adds a Node that computes the expressions of one kind, after the filter and all that does not
// depend on them. `select` then reads the new plan's columns.
template <typename Node>
absl::StatusOr<Plan> PlanAddedColumns(Plan rows, BoundExpr::Kind kind, BoundSelect& select) {
  ExprList before;
  ExprList added;
  const auto read = [&](const ExprPtr& expr) -> ExprPtr {
    if (expr->is_constant()) return expr;
    if (!expr->has_over_or_unnest) return Carry(before, expr);
    if (expr->kind != kind) return nullptr;
    BoundExpr reading = *expr;
    for (ExprPtr& arg : reading.args) arg = Carry(before, arg);
    return InputExpr(before.size() + Intern(added, MakeBoundExpr(std::move(reading))),
                     {ToString(*expr), expr->type});
  };
  // A first pass settles what comes before, and so where the added columns lie.
  for (const BoundSelect::Clause* clause : select.AfterGrouping()) Rewrite(clause->expr, read);
  if (added.empty()) return rows;
  CarryInputs(before, rows);
  for (BoundSelect::Clause* clause : select.AfterGrouping())
    clause->expr = Rewrite(clause->expr, read);

  ASSIGN_OR_RETURN(Plan inputs,
                   ThenEvaluate(std::move(rows), std::exchange(select.filter, nullptr), before));
  Plan plan = Then(std::move(inputs), Node{added});
  for (const ExprPtr& expr : added) plan.columns.push_back({ToString(*expr), expr->type});
  return plan;
}

// Plans the filter, DISTINCT, ORDER BY, LIMIT and the select list.
absl::StatusOr<Plan> PlanOutputs(Plan rows, const BoundSelect& select) {
  ExprList early;
  const ExprList outputs = DeferCalls(select, rows, early);
  const std::size_t distinct_keys = early.size();
  node::Sort sort;
  for (const auto& key : select.order_by)
    sort.keys.push_back({Intern(early, key.expr), {key.descending, key.nulls_first}});
  if (select.limit.count)
    sort.wanted = static_cast<std::size_t>(*select.limit.count) + select.limit.offset;
  if (select.moments) sort.spacing = {Intern(early, select.moments->window), select.moments->gap};

  ASSIGN_OR_RETURN(Plan plan, ThenEvaluate(std::move(rows), select.filter, early));
  if (select.distinct) plan = Then(std::move(plan), node::Distinct{distinct_keys});
  if (!sort.keys.empty()) plan = Then(std::move(plan), std::move(sort));
  if (select.limit.count || select.limit.offset > 0) plan = Then(std::move(plan), select.limit);

  bool in_place = outputs.size() == early.size();
  for (std::size_t i = 0; i < outputs.size(); ++i)
    in_place &= outputs[i]->is_input() && outputs[i]->slot == i;
  if (!in_place) {
    ASSIGN_OR_RETURN(plan, ThenEvaluate(std::move(plan), nullptr, outputs));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) plan.columns[i].name = select.outputs[i].name;
  return plan;
}

}  // namespace

absl::StatusOr<Plan> PlanSelectNodes(Plan rows, const Scope& scope, BoundSelect select) {
  ASSIGN_OR_RETURN(rows, PlanGrouping(std::move(rows), scope, select));
  ASSIGN_OR_RETURN(rows,
                   PlanAddedColumns<node::Over>(std::move(rows), BoundExpr::Kind::kOver, select));
  ASSIGN_OR_RETURN(
      rows, PlanAddedColumns<node::Unnest>(std::move(rows), BoundExpr::Kind::kUnnest, select));
  return PlanOutputs(std::move(rows), select);
}

}  // namespace viva
