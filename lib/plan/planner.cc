#include "plan/planner.h"

#include <algorithm>

#include "core/values.h"
#include "plan/bound_select.h"
#include "plan/columns.h"
#include "plan/grouping.h"
#include "plan/optimizer.h"
#include "plan/steps.h"
#include "sql/location.h"

namespace viva {
namespace {

constexpr int kMaxSelects = 1000;

// With a LIMIT, calls that only the outputs need wait until the rows are chosen. Returns the
// outputs over `early`, to which it adds what must be computed before.
Terms DeferCalls(const BoundSelect& select, const std::vector<Field>& columns, Terms& early) {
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

  if (std::ranges::any_of(outputs, &Term::has_call)) CarryFrames(early, columns);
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
  CarryFrames(before, rows.columns);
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
  const Terms outputs = DeferCalls(select, rows.columns, early);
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

class Planner {
 public:
  Planner(const Catalog& catalog, const Registry& registry)
      : catalog_(catalog), registry_(registry) {}

  // `passed_on` is set if the query gives a video table's stored columns, as `SELECT *` does.
  absl::StatusOr<Plan> PlanSelect(const QueryNode& query, const Table*& passed_on) {
    // WITH can name a query once and use it many times.
    if (++selects_ > kMaxSelects)
      return QueryError("the query is too large: written out, it has over ", kMaxSelects,
                        " SELECTs");
    Scope scope;
    ASSIGN_OR_RETURN(Plan plan, PlanFrom(query, scope));
    scope.name = query.alias.empty() ? query.table : query.alias;
    scope.columns = plan.columns;
    const bool star =
        query.select.empty() ||
        (query.select.size() == 1 && NodeOf(query.select[0]).kind == ExprNode::Kind::kStar);
    passed_on = star ? scope.table : nullptr;

    ASSIGN_OR_RETURN(BoundSelect select, BindSelect(query, scope, registry_));
    ASSIGN_OR_RETURN(plan, PlanGrouping(std::move(plan), scope, select));
    ASSIGN_OR_RETURN(plan,
                     PlanAddedColumns<step::Over>(std::move(plan), Term::Kind::kOver, select));
    ASSIGN_OR_RETURN(plan,
                     PlanAddedColumns<step::Unnest>(std::move(plan), Term::Kind::kUnnest, select));
    return PlanOutputs(std::move(plan), select);
  }

 private:
  absl::StatusOr<Plan> PlanFrom(const QueryNode& query, Scope& scope) {
    using From = QueryNode::From;
    if (query.from == From::kTooDeep || query.depth > kMaxNesting) return TooDeep();
    if (query.from == From::kNothing) return Plan{step::Values{{.size = 1}}};
    if (query.from == From::kSubqueries) {
      return query.subqueries.size() == 1 ? PlanSelect(*query.subqueries[0], scope.table)
                                          : PlanUnion(query);
    }
    ASSIGN_OR_RETURN(const Table* table, FindTable(catalog_, {query.table, query.position}));
    if (query.from == From::kVideos)
      return Plan{step::Values{VideoRows(*table)}, VideoColumns(*table)};
    scope.table = table;
    scope.in_scan_order = true;
    return Plan{step::Scan{table}, FrameColumns(*table)};
  }

  // The columns take the first query's names, and the types that all have in common.
  absl::StatusOr<Plan> PlanUnion(const QueryNode& query) {
    Plan all{step::Union{}};
    for (const auto& subquery : query.subqueries) {
      const Table* unused = nullptr;
      ASSIGN_OR_RETURN(all.inputs.emplace_back(), PlanSelect(*subquery, unused));
      const std::vector<Field>& columns = all.inputs.back().columns;
      if (all.inputs.size() == 1) all.columns = columns;
      if (columns.size() != all.columns.size()) {
        return QueryError("UNION ALL joins ", all.columns.size(), " columns with ", columns.size());
      }
      for (std::size_t i = 0; i < columns.size(); ++i) {
        Field& column = all.columns[i];
        const std::optional<Type> common = CommonType(column.type, columns[i].type);
        if (!common) {
          return QueryError("UNION ALL mixes ", column.type.ToString(), " and ",
                            columns[i].type.ToString(), " in column ", column.name);
        }
        column.type = *common;
      }
    }
    for (Plan& input : all.inputs) {
      Terms converted;
      for (std::size_t i = 0; i < all.columns.size(); ++i) {
        const Terms both = {InputTerm(i, input.columns[i]), ConstantTerm(all.columns[i].type, {})};
        ASSIGN_OR_RETURN(converted.emplace_back(), registry_.at("CAST LIKE")({"CAST", both}));
      }
      ASSIGN_OR_RETURN(input, ThenEvaluate(std::move(input), nullptr, converted));
    }
    return all;
  }

  const Catalog& catalog_;
  const Registry& registry_;
  int selects_ = 0;
};

}  // namespace

absl::StatusOr<Plan> PlanQuery(const Query& query, const Catalog& catalog,
                               const Registry& registry) {
  const Table* unused = nullptr;
  ASSIGN_OR_RETURN(Plan plan, Planner(catalog, registry).PlanSelect(NodeOf(query), unused));
  Optimize(plan);
  return plan;
}

absl::StatusOr<const Table*> FindTable(const Catalog& catalog, const Name& name) {
  if (const Table* table = FindNamed(catalog.tables, name.text)) return table;
  return At(UnknownNameAmong("table", name.text, catalog.tables), name.position);
}

}  // namespace viva
