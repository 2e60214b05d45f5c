#include "plan/select_steps.h"

#include <algorithm>
#include <utility>

#include "core/status.h"
#include "plan/grouping.h"
#include "plan/steps.h"

namespace viva {
namespace {

// With a LIMIT, calls that only the outputs need wait until the rows are chosen. Returns the
// outputs over `early`, to which it adds what must be computed before.
Terms DeferCalls(const BoundSelect& select, const Plan& rows, Terms& early) {
  const bool limited = (select.limit.count || select.limit.offset > 0) && !select.distinct;
  Terms choosing = Conjuncts(select.filter);
  for (const auto& key : select.order_by) choosing.push_back(key.term);
  const Terms needed_anyway = CallsIn(choosing);
  const auto can_wait = [&](const Term& term) {
    return limited && term.kind == Term::Kind::kCall &&
           std::ranges::count(needed_anyway, term.id, &Term::id) == 0;
  };
  Terms outputs;
  for (const auto& output : select.outputs) {
    outputs.push_back(Rewrite(output.term, [&](const TermPtr& term) -> TermPtr {
      if (Contains(term, can_wait)) return nullptr;
      return term->is_constant() && term != output.term ? term : Carry(early, term);
    }));
  }

  if (std::ranges::any_of(outputs, &Term::has_call)) CarryInputs(early, rows);
  return outputs;
}

// Has a Step compute the terms of one kind, after the filter and all that does not depend on them.
// `select` then reads the new plan's columns.
template <typename Step>
absl::StatusOr<Plan> PlanAddedColumns(Plan rows, Term::Kind kind, BoundSelect& select) {
  Terms before;
  Terms added;
  const auto read = [&](const TermPtr& term) -> TermPtr {
    if (term->is_constant()) return term;
    if (!term->has_over_or_unnest) return Carry(before, term);
    if (term->kind != kind) return nullptr;
    Term reading = *term;
    for (TermPtr& arg : reading.args) arg = Carry(before, arg);
    return InputTerm(before.size() + Intern(added, MakeTerm(std::move(reading))),
                     {ToString(*term), term->type});
  };
  // A first pass settles what comes before, and so where the added columns lie.
  for (const BoundSelect::Clause* clause : select.AfterGrouping()) Rewrite(clause->term, read);
  if (added.empty()) return rows;
  CarryInputs(before, rows);
  for (BoundSelect::Clause* clause : select.AfterGrouping())
    clause->term = Rewrite(clause->term, read);

  ASSIGN_OR_RETURN(Plan inputs,
                   ThenEvaluate(std::move(rows), std::exchange(select.filter, nullptr), before));
  Plan plan = Then(std::move(inputs), Step{added});
  for (const TermPtr& term : added) plan.columns.push_back({ToString(*term), term->type});
  return plan;
}

// Filter, DISTINCT, ORDER BY, LIMIT and the select list.
absl::StatusOr<Plan> PlanOutputs(Plan rows, const BoundSelect& select) {
  Terms early;
  const Terms outputs = DeferCalls(select, rows, early);
  const std::size_t distinct_keys = early.size();
  step::Sort sort;
  for (const auto& key : select.order_by)
    sort.keys.push_back({Intern(early, key.term), {key.descending, key.nulls_first}});
  if (select.limit.count)
    sort.wanted = static_cast<std::size_t>(*select.limit.count) + select.limit.offset;
  if (select.moments) sort.spacing = {Intern(early, select.moments->window), select.moments->gap};

  ASSIGN_OR_RETURN(Plan plan, ThenEvaluate(std::move(rows), select.filter, early));
  if (select.distinct) plan = Then(std::move(plan), step::Distinct{distinct_keys});
  if (!sort.keys.empty()) plan = Then(std::move(plan), std::move(sort));
  if (select.limit.count || select.limit.offset > 0) plan = Then(std::move(plan), select.limit);

  bool in_place = outputs.size() == early.size();
  for (std::size_t i = 0; i < outputs.size(); ++i)
    in_place &= outputs[i]->kind == Term::Kind::kInput && outputs[i]->slot == i;
  if (!in_place) {
    ASSIGN_OR_RETURN(plan, ThenEvaluate(std::move(plan), nullptr, outputs));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) plan.columns[i].name = select.outputs[i].name;
  return plan;
}

}  // namespace

absl::StatusOr<Plan> PlanSelectSteps(Plan rows, const Scope& scope, BoundSelect select) {
  ASSIGN_OR_RETURN(rows, PlanGrouping(std::move(rows), scope, select));
  ASSIGN_OR_RETURN(rows, PlanAddedColumns<step::Over>(std::move(rows), Term::Kind::kOver, select));
  ASSIGN_OR_RETURN(rows,
                   PlanAddedColumns<step::Unnest>(std::move(rows), Term::Kind::kUnnest, select));
  return PlanOutputs(std::move(rows), select);
}

}  // namespace viva
