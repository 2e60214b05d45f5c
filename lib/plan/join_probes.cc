#include "plan/join_probes.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/status.h"
#include "plan/nodes.h"
#include "plan/scope.h"

namespace viva {
namespace {

using Kind = BoundExpr::Kind;

bool IsOuter(const ExprPtr& expr) { return !ReadsInner(expr); }
// An aggregate such as count(*) reads no slot, and yet belongs to the probing row.
bool IsInner(const ExprPtr& expr) { return !ReadsOuter(expr) && expr->is_per_row(); }

// Splits `any element of list = value` into the list and the value. Empty for other conjuncts.
ExprList ElementEquality(const BoundExpr& conjunct) {
  if (!conjunct.IsScalar("any") || conjunct.args[0]->kind != Kind::kEach) return {};
  const BoundExpr& each = *conjunct.args[0];
  if (!each.body->IsScalar("=") || each.args.size() != 2) return {};
  const auto is_value = [](const BoundExpr& expr) { return expr.is_input() && expr.slot == 1; };
  const bool value_first = is_value(*each.body->args[0]);
  const ExprPtr& element = each.body->args[value_first];
  if (!is_value(*each.body->args[!value_first]) || Contains(element, is_value)) return {};
  return {MakeBoundExpr({.kind = Kind::kEach,
                         .type = Type::List(element->type),
                         .name = each.name,
                         .args = {each.args[0]},
                         .body = element}),
          each.args[1]};
}

// Sorts conjuncts into the tests of a join probe.
class Matcher {
 public:
  explicit Matcher(ExprList& columns) : columns_(columns) {}

  void Add(const ExprPtr& conjunct) {
    const ExprPtr yes = ConstantExpr(Type::Boolean(), true);
    if (conjunct->id == yes->id || AddEquality({conjunct, yes}, false)) return;
    if (conjunct->IsScalar("=") && AddEquality(conjunct->args, false)) return;
    if (join_probe_.any_element == JoinProbe::AnyElement::kNeither &&
        AddEquality(ElementEquality(*conjunct), true))
      return;
    if (!AddBound(*conjunct)) rest_.push_back(ReadOperands(conjunct));
  }

  std::pair<JoinProbe, ExprList> Finish() && {
    join_probe_.rest = Conjunction(std::move(rest_));
    return {std::move(join_probe_), std::move(arguments_)};
  }

 private:
  // The index of the expression over the build side, if the other is over the probing row.
  static std::optional<bool> InnerOf(const ExprList& pair) {
    for (const bool inner : {false, true}) {
      if (pair.size() == 2 && IsInner(pair[inner]) && IsOuter(pair[!inner])) return inner;
    }
    return std::nullopt;
  }

  std::size_t Argument(const ExprPtr& outer) {
    return Intern(arguments_, MoveSlots(outer, [](std::size_t slot) { return slot - kOuterSlot; }));
  }

  bool AddEquality(const ExprList& pair, bool first_is_list) {
    const std::optional<bool> inner = InnerOf(pair);
    if (!inner) return false;
    const JoinProbe::Test test{Intern(columns_, pair[*inner]), Argument(pair[!*inner])};
    join_probe_.equal.insert(first_is_list ? join_probe_.equal.begin() : join_probe_.equal.end(),
                             test);
    if (first_is_list)
      join_probe_.any_element =
          *inner ? JoinProbe::AnyElement::kArgument : JoinProbe::AnyElement::kColumn;
    return true;
  }

  bool AddBound(const BoundExpr& conjunct) {
    const bool less = conjunct.IsScalar("<") || conjunct.IsScalar("<=");
    if (!less && !conjunct.IsScalar(">") && !conjunct.IsScalar(">=")) return false;
    const std::optional<bool> inner = InnerOf(conjunct.args);
    const Layout layout = LayoutOf(conjunct.args[0]->type);
    if (!inner || (layout != Layout::kInt && layout != Layout::kDouble)) return false;
    std::optional<JoinProbe::Test>& bound =
        less != *inner ? join_probe_.at_most : join_probe_.at_least;
    if (bound) return false;
    bound = {Intern(columns_, conjunct.args[*inner]), Argument(conjunct.args[!*inner]),
             !conjunct.name.ends_with('=')};
    return true;
  }

  // What one row decides is computed once for that row, and not for each pair.
  ExprPtr ReadOperands(const ExprPtr& conjunct) {
    return Rewrite(conjunct, [&](const ExprPtr& expr) -> ExprPtr {
      if (expr->is_constant()) return expr;
      const bool is_column = IsInner(expr);
      if (!is_column && !IsOuter(expr)) return nullptr;
      join_probe_.operands.push_back(
          {is_column, is_column ? Intern(columns_, expr) : Argument(expr)});
      return InputExpr(join_probe_.operands.size() - 1, {ToString(*expr), expr->type});
    });
  }

  ExprList& columns_;
  ExprList arguments_;
  ExprList rest_;
  JoinProbe join_probe_;
};

}  // namespace

bool HasJoinProbe(const ExprPtr& expr) {
  return Contains(expr, [](const BoundExpr& part) {
    return part.is_join_probe() || (part.body && HasJoinProbe(part.body));
  });
}

bool IsCheapToProbe(const ExprPtr& conjunct) {
  if (!conjunct->costly || IsInner(conjunct)) return true;
  return !IsOuter(conjunct) && conjunct->kind != Kind::kCall &&
         std::ranges::all_of(conjunct->args, IsCheapToProbe);
}

bool HasCallOnBoth(const ExprPtr& conjunct) {
  return std::ranges::any_of(CallsIn({conjunct}),
                             [](const ExprPtr& call) { return !IsInner(call) && !IsOuter(call); });
}

std::size_t JoinProbes::AddBuildSide(std::string name, Plan rows, ExprList filter,
                                     ExprList columns) {
  // EXPLAIN shows the name, so it must be unique.
  if (name.empty()) name = "subquery";
  if (std::ranges::count(build_sides_, name, &PendingBuildSide::name) != 0)
    absl::StrAppend(&name, "_", build_sides_.size() + 1);
  build_sides_.push_back({std::move(name), std::move(rows), std::move(filter), std::move(columns)});
  return build_sides_.size() - 1;
}

bool JoinProbes::IsCostly(std::size_t side) const {
  const PendingBuildSide& pending = build_sides_[side];
  return HasCalls(pending.rows) || std::ranges::any_of(pending.filter, &BoundExpr::has_call) ||
         std::ranges::any_of(pending.columns, &BoundExpr::has_call);
}

absl::StatusOr<JoinProbes::Probe> JoinProbes::Match(std::size_t side, const ExprList& condition,
                                                    bool nearest) {
  if (std::ranges::any_of(condition, HasCallOnBoth)) {
    return QueryError(
        "a model or a registered function takes columns of two tables here, which it can only in "
        "an inner join");
  }
  Matcher matcher(build_sides_[side].columns);
  for (const ExprPtr& conjunct : condition) matcher.Add(conjunct);
  auto [join_probe, arguments] = std::move(matcher).Finish();
  if (nearest && (join_probe.rest || join_probe.any_element != JoinProbe::AnyElement::kNeither ||
                  join_probe.at_most.has_value() == join_probe.at_least.has_value())) {
    return QueryError(
        "an ASOF join takes equalities of scalars, and one inequality between numbers, dates or "
        "timestamps");
  }
  join_probe.side = side;
  join_probe.nearest = nearest;
  join_probes_.push_back(std::move(join_probe));
  return Probe{join_probes_.size() - 1, std::move(arguments)};
}

absl::StatusOr<ExprPtr> JoinProbes::Found(std::size_t side, const ExprList& condition) {
  std::string ids;
  for (const ExprPtr& conjunct : condition) ids += conjunct->id;
  ExprPtr& found = found_[{side, ids}];
  if (found) return found;
  ASSIGN_OR_RETURN(Probe probe, Match(side, condition));
  return found = MakeBoundExpr({.kind = Kind::kExists,
                                .type = Type::Boolean(),
                                .name = "found_in_" + build_sides_[side].name,
                                .args = std::move(probe.arguments),
                                .slot = probe.join_probe});
}

absl::StatusOr<ExprPtr> JoinProbes::MayExist(std::size_t side, const ExprList& condition) {
  ExprList cheap = condition;
  std::erase_if(cheap, std::not_fn(IsCheapToProbe));
  return Found(side, cheap);
}

absl::StatusOr<ExprPtr> JoinProbes::Exists(std::size_t side, const ExprList& condition) {
  ASSIGN_OR_RETURN(const ExprPtr maybe, MayExist(side, condition));
  ASSIGN_OR_RETURN(const ExprPtr surely, Found(side, condition));
  return maybe == surely ? surely : Conjunction({maybe, surely});
}

absl::StatusOr<ExprPtr> JoinProbes::Fetch(std::size_t side, const ExprList& condition,
                                          const ExprPtr& value) {
  ASSIGN_OR_RETURN(Probe probe, Match(side, condition));
  join_probes_[probe.join_probe].fetched = Intern(build_sides_[side].columns, value);
  ExprPtr fetch = MakeBoundExpr({.kind = Kind::kFetch,
                                 .type = value->type,
                                 .name = "value_in_" + build_sides_[side].name,
                                 .args = std::move(probe.arguments),
                                 .slot = probe.join_probe,
                                 .labels = LabelsOf(*value)});
  if (!fetch->costly) return fetch;
  ASSIGN_OR_RETURN(const ExprPtr maybe, MayExist(side, condition));
  return OnlyIf(maybe, fetch);
}

absl::StatusOr<QueryPlan> JoinProbes::Finish(Plan root) && {
  QueryPlan plan{.root = std::move(root), .join_probes = std::move(join_probes_)};
  for (PendingBuildSide& side : build_sides_) {
    ASSIGN_OR_RETURN(Plan rows,
                     ThenEvaluate(std::move(side.rows), Conjunction(side.filter), side.columns));
    plan.build_sides.push_back({side.name, std::move(rows)});
  }
  return plan;
}

absl::StatusOr<ExprPtr> BindIn(const ExprPtr& value, const Subquery& subquery,
                               const BindContext& bind_context, JoinProbes& join_probes) {
  const auto exists_with = [&](const ExprPtr& test) {
    ExprList condition = subquery.condition;
    AppendAll(condition, Conjuncts(test));
    return join_probes.Exists(subquery.side, condition);
  };
  const auto is_null = [&](const ExprPtr& expr) { return bind_context.Apply({"IS NULL", {expr}}); };
  const ExprPtr& candidate = subquery.outputs[0];
  ASSIGN_OR_RETURN(const ExprPtr equal, bind_context.Apply({"=", {AsOuter(value), candidate}}));
  ASSIGN_OR_RETURN(const ExprPtr found, exists_with(equal));

  // Without a match, IN is NULL if some comparison is. A list compares by its elements, if any.
  ASSIGN_OR_RETURN(ExprPtr value_is_null, is_null(value));
  ExprPtr is_compared = ConstantExpr(Type::Boolean(), true);
  if (value->type.is_list() && !candidate->type.is_list()) {
    ASSIGN_OR_RETURN(const ExprPtr nulls, EachExpr(value, "x", is_null));
    ASSIGN_OR_RETURN(value_is_null, bind_context.Apply({"=", {nulls, is_compared}}));
    ASSIGN_OR_RETURN(is_compared,
                     bind_context.Apply({">=", {nulls, ConstantExpr(Type::Boolean(), false)}}));
  }
  ASSIGN_OR_RETURN(const ExprPtr candidate_is_null, is_null(candidate));
  ASSIGN_OR_RETURN(const ExprPtr has_null, exists_with(candidate_is_null));
  ASSIGN_OR_RETURN(const ExprPtr has_any, exists_with(nullptr));
  const ExprPtr null = ConstantExpr(Type::Boolean(), {});
  return bind_context.Apply({"OR",
                             {found, Conjunction({has_null, is_compared, null}),
                              Conjunction({value_is_null, has_any, null})}});
}

}  // namespace viva
