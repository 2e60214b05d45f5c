#include "plan/planner.h"

#include <algorithm>

#include "plan/bound_select.h"
#include "plan/columns.h"
#include "plan/grouping.h"
#include "plan/optimizer.h"
#include "plan/steps.h"
#include "sql/location.h"

namespace viva {
namespace {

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
  // Results are stored by frame, even those of a function that reads no pixels.
  const auto frames = std::ranges::find(columns, Type::Image(), &Field::type);
  if (frames != columns.end() && std::ranges::any_of(outputs, &Term::has_call)) {
    Carry(early, InputTerm(frames - columns.begin(), *frames));
  }
  return outputs;
}

// Filter, DISTINCT, ORDER BY, LIMIT and the select list.
absl::StatusOr<Plan> PlanOutputs(Plan rows, const BoundSelect& select) {
  Terms early;
  const Terms outputs = DeferCalls(select, rows.columns, early);
  const std::size_t distinct_keys = early.size();
  step::Sort sort;
  for (const auto& key : select.order_by)
    sort.keys.push_back({Intern(early, key.term), key.descending, key.nulls_first});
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
    return PlanOutputs(std::move(plan), select);
  }

 private:
  absl::StatusOr<Plan> PlanFrom(const QueryNode& query, Scope& scope) {
    using From = QueryNode::From;
    if (query.from == From::kTooDeep || query.depth > kMaxNesting) return TooDeep();
    if (query.from == From::kNothing) return Plan{step::Values{{.size = 1}}};
    if (query.from == From::kSubquery) return PlanSelect(*query.subquery, scope.table);
    ASSIGN_OR_RETURN(const Table* table, FindTable(catalog_, {query.table, query.position}));
    if (query.from == From::kVideos)
      return Plan{step::Values{VideoRows(*table)}, VideoColumns(*table)};
    scope.table = table;
    scope.in_scan_order = true;
    return Plan{step::Scan{table}, FrameColumns(*table)};
  }

  const Catalog& catalog_;
  const Registry& registry_;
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
