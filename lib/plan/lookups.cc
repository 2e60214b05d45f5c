#include "plan/lookups.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/status.h"
#include "plan/scope.h"
#include "plan/steps.h"

namespace viva {
namespace {

using Kind = Term::Kind;

bool IsOuter(const TermPtr& term) { return !ReadsInner(term); }
// count(*) reads no slot, and yet belongs to the row that asks.
bool IsInner(const TermPtr& term) {
  return !ReadsOuter(term) && !term->has_aggregate && !term->has_over_or_unnest;
}

// `any element of list = value`, as the list of what is compared, and the value. Else nothing.
Terms ElementEquality(const Term& conjunct) {
  if (!conjunct.IsScalar("any") || conjunct.args[0]->kind != Kind::kEach) return {};
  const Term& each = *conjunct.args[0];
  if (!each.body->IsScalar("=") || each.args.size() != 2) return {};
  const auto is_value = [](const Term& term) {
    return term.kind == Kind::kInput && term.slot == 1;
  };
  const bool value_first = is_value(*each.body->args[0]);
  const TermPtr& element = each.body->args[value_first];
  if (!is_value(*each.body->args[!value_first]) || Contains(element, is_value)) return {};
  return {MakeTerm({.kind = Kind::kEach,
                    .type = Type::List(element->type),
                    .name = each.name,
                    .args = {each.args[0]},
                    .body = element}),
          each.args[1]};
}

// Sorts conjuncts into the tests of a lookup.
class Matcher {
 public:
  explicit Matcher(Terms& columns) : columns_(columns) {}

  void Add(const TermPtr& conjunct) {
    const TermPtr yes = ConstantTerm(Type::Boolean(), true);
    if (conjunct->id == yes->id || AddEquality({conjunct, yes}, false)) return;
    if (conjunct->IsScalar("=") && AddEquality(conjunct->args, false)) return;
    if (lookup_.any_element == Lookup::AnyElement::kNeither &&
        AddEquality(ElementEquality(*conjunct), true))
      return;
    if (!AddBound(*conjunct)) rest_.push_back(ReadOperands(conjunct));
  }

  std::pair<Lookup, Terms> Finish() && {
    lookup_.rest = Conjunction(std::move(rest_));
    return {std::move(lookup_), std::move(arguments_)};
  }

 private:
  // Which of two terms is the side's, if the other is the asking row's.
  static std::optional<bool> InnerOf(const Terms& pair) {
    for (const bool inner : {false, true}) {
      if (pair.size() == 2 && IsInner(pair[inner]) && IsOuter(pair[!inner])) return inner;
    }
    return std::nullopt;
  }

  std::size_t Argument(const TermPtr& outer) {
    return Intern(arguments_, MoveSlots(outer, [](std::size_t slot) { return slot - kOuterSlot; }));
  }

  bool AddEquality(const Terms& pair, bool first_is_list) {
    const std::optional<bool> inner = InnerOf(pair);
    if (!inner) return false;
    const Lookup::Test test{Intern(columns_, pair[*inner]), Argument(pair[!*inner])};
    lookup_.equal.insert(first_is_list ? lookup_.equal.begin() : lookup_.equal.end(), test);
    if (first_is_list)
      lookup_.any_element = *inner ? Lookup::AnyElement::kArgument : Lookup::AnyElement::kColumn;
    return true;
  }

  bool AddBound(const Term& conjunct) {
    const bool less = conjunct.IsScalar("<") || conjunct.IsScalar("<=");
    if (!less && !conjunct.IsScalar(">") && !conjunct.IsScalar(">=")) return false;
    const std::optional<bool> inner = InnerOf(conjunct.args);
    const Layout layout = LayoutOf(conjunct.args[0]->type);
    if (!inner || (layout != Layout::kInt && layout != Layout::kDouble)) return false;
    std::optional<Lookup::Test>& bound = less != *inner ? lookup_.at_most : lookup_.at_least;
    if (bound) return false;
    bound = {Intern(columns_, conjunct.args[*inner]), Argument(conjunct.args[!*inner]),
             !conjunct.name.ends_with('=')};
    return true;
  }

  // What one row decides is computed once for that row, and not for each pair.
  TermPtr ReadOperands(const TermPtr& conjunct) {
    return Rewrite(conjunct, [&](const TermPtr& term) -> TermPtr {
      if (term->is_constant()) return term;
      const bool is_column = IsInner(term);
      if (!is_column && !IsOuter(term)) return nullptr;
      lookup_.operands.push_back({is_column, is_column ? Intern(columns_, term) : Argument(term)});
      return InputTerm(lookup_.operands.size() - 1, {ToString(*term), term->type});
    });
  }

  Terms& columns_;
  Terms arguments_;
  Terms rest_;
  Lookup lookup_;
};

}  // namespace

bool HasLookup(const TermPtr& term) {
  return Contains(term, [](const Term& part) {
    return part.is_lookup() || (part.body && HasLookup(part.body));
  });
}

bool IsCheapToAsk(const TermPtr& conjunct) {
  if (!conjunct->costly || IsInner(conjunct)) return true;
  return !IsOuter(conjunct) && conjunct->kind != Kind::kCall &&
         std::ranges::all_of(conjunct->args, IsCheapToAsk);
}

bool HasCallOnBoth(const TermPtr& conjunct) {
  return std::ranges::any_of(CallsIn({conjunct}),
                             [](const TermPtr& call) { return !IsInner(call) && !IsOuter(call); });
}

std::size_t Lookups::AddSide(std::string name, Plan rows, Terms filter, Terms columns) {
  // Plans show it, so it must be this side's alone.
  if (name.empty()) name = "subquery";
  if (std::ranges::count(sides_, name, &PendingSide::name) != 0)
    absl::StrAppend(&name, "_", sides_.size() + 1);
  sides_.push_back({std::move(name), std::move(rows), std::move(filter), std::move(columns)});
  return sides_.size() - 1;
}

bool Lookups::IsCostly(std::size_t side) const {
  const PendingSide& pending = sides_[side];
  return HasCalls(pending.rows) || std::ranges::any_of(pending.filter, &Term::has_call) ||
         std::ranges::any_of(pending.columns, &Term::has_call);
}

absl::StatusOr<Lookups::Probe> Lookups::Match(std::size_t side, const Terms& condition,
                                              bool nearest) {
  if (std::ranges::any_of(condition, HasCallOnBoth)) {
    return QueryError(
        "a model or a registered function takes columns of two tables here, which it can only in "
        "an inner join");
  }
  Matcher matcher(sides_[side].columns);
  for (const TermPtr& conjunct : condition) matcher.Add(conjunct);
  auto [lookup, arguments] = std::move(matcher).Finish();
  if (nearest && (lookup.rest || lookup.any_element != Lookup::AnyElement::kNeither ||
                  lookup.at_most.has_value() == lookup.at_least.has_value())) {
    return QueryError(
        "an ASOF join takes equalities of scalars, and one inequality between numbers, dates or "
        "timestamps");
  }
  lookup.side = side;
  lookup.nearest = nearest;
  lookups_.push_back(std::move(lookup));
  return Probe{lookups_.size() - 1, std::move(arguments)};
}

absl::StatusOr<TermPtr> Lookups::Found(std::size_t side, const Terms& condition) {
  std::string ids;
  for (const TermPtr& conjunct : condition) ids += conjunct->id;
  TermPtr& found = found_[{side, ids}];
  if (found) return found;
  ASSIGN_OR_RETURN(Probe probe, Match(side, condition));
  return found = MakeTerm({.kind = Kind::kExists,
                           .type = Type::Boolean(),
                           .name = "found_in_" + sides_[side].name,
                           .args = std::move(probe.arguments),
                           .slot = probe.lookup});
}

absl::StatusOr<TermPtr> Lookups::MayExist(std::size_t side, const Terms& condition) {
  Terms cheap = condition;
  std::erase_if(cheap, std::not_fn(IsCheapToAsk));
  return Found(side, cheap);
}

absl::StatusOr<TermPtr> Lookups::Exists(std::size_t side, const Terms& condition) {
  ASSIGN_OR_RETURN(const TermPtr maybe, MayExist(side, condition));
  ASSIGN_OR_RETURN(const TermPtr surely, Found(side, condition));
  return maybe == surely ? surely : Conjunction({maybe, surely});
}

absl::StatusOr<TermPtr> Lookups::Fetch(std::size_t side, const Terms& condition,
                                       const TermPtr& value) {
  ASSIGN_OR_RETURN(Probe probe, Match(side, condition));
  lookups_[probe.lookup].fetched = Intern(sides_[side].columns, value);
  TermPtr fetch = MakeTerm({.kind = Kind::kFetch,
                            .type = value->type,
                            .name = "value_in_" + sides_[side].name,
                            .args = std::move(probe.arguments),
                            .slot = probe.lookup,
                            .labels = LabelsOf(*value)});
  if (!fetch->costly) return fetch;
  ASSIGN_OR_RETURN(const TermPtr maybe, MayExist(side, condition));
  return OnlyIf(maybe, fetch);
}

absl::StatusOr<QueryPlan> Lookups::Finish(Plan root) && {
  QueryPlan plan{.root = std::move(root), .lookups = std::move(lookups_)};
  for (PendingSide& side : sides_) {
    ASSIGN_OR_RETURN(Plan rows,
                     ThenEvaluate(std::move(side.rows), Conjunction(side.filter), side.columns));
    plan.sides.push_back({side.name, std::move(rows)});
  }
  return plan;
}

}  // namespace viva
