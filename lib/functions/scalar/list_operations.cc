// Functions that transform, sort, slice, reduce and unnest lists.

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/scalar/lists.h"
#include "functions/shared_operands.h"

namespace viva {
namespace {

using Args = std::span<const Column>;

// Requires a list for the first of `count` arguments.
Binding OnList(std::size_t count, Binding bind) {
  return [count, bind = std::move(bind)](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    RETURN_IF_ERROR(CheckArguments(site, count, count));
    return site.args[0]->type.is_list() ? bind(site) : WrongTypes(site);
  };
}

Binding WithLambda(Binding bind) {
  return [bind = OnList(2, std::move(bind))](CallSite site) -> absl::StatusOr<ExprPtr> {
    if (!std::exchange(site.has_lambda, false))
      return QueryError(site.name, " takes a list and a lambda, as in lambda x: x > 0");
    return bind(site);
  };
}

absl::StatusOr<ExprPtr> BindFilter(const CallSite& site) {
  if (site.args[1]->type.element() != Type::Boolean())
    return QueryError("the lambda of list_filter must be a condition");
  return ScalarExpr(
      site.name, site.args[0]->type, site.args,
      [](Args args, std::size_t size, Faults&) {
        return KeepElements(args[0].Broadcast(size), args[1].Broadcast(size).child(0).Truths());
      },
      Detail::kLabel);
}

absl::StatusOr<ExprPtr> BindDistinct(const CallSite& site) {
  const auto kernel = [](Args args, std::size_t size, Faults&) {
    const Column lists = args[0].Broadcast(size);
    std::vector<std::uint8_t> is_first;
    absl::flat_hash_set<std::pair<std::uint32_t, std::string>> seen;
    for (const std::uint32_t row : ParentsOf(lists)) {
      std::string key;
      AppendKey(lists.child(0), is_first.size(), key);
      is_first.push_back(!lists.child(0).IsNull(is_first.size()) &&
                         seen.emplace(row, std::move(key)).second);
    }
    return KeepElements(lists, is_first);
  };
  return ScalarExpr(site.name, site.args[0]->type, site.args, kernel);
}

// NULL comes last in either direction.
Binding Sorts(int sign) {
  const auto kernel = [sign](Args args, std::size_t size, Faults&) {
    Column::Data lists = args[0].Broadcast(size).data();
    Column& elements = lists.children[0];
    InterruptCounter check_interrupt;
    const auto less = [&](std::uint32_t a, std::uint32_t b) {
      check_interrupt();
      const int direction = elements.IsNull(a) || elements.IsNull(b) ? 1 : sign;
      return direction * Compare(elements, a, elements, b) < 0;
    };
    Rows order = RowRange(0, elements.size());
    for (std::size_t row = 0; row < size; ++row)
      std::stable_sort(order.begin() + lists.offsets[row], order.begin() + lists.offsets[row + 1],
                       less);
    elements = elements.Take(order);
    return Column(std::move(lists));
  };
  return OnList(1, [kernel](const CallSite& site) {
    return ScalarExpr(site.name, site.args[0]->type, site.args, kernel);
  });
}

absl::StatusOr<ExprPtr> BindSlice(const CallSite& site) {
  const Type type = Type::List(site.args[0]->type.element());  // A VECTOR gives a list.
  ExprList args(3);
  for (std::size_t i = 0; i < args.size(); ++i) {
    ASSIGN_OR_RETURN(args[i], Coerce(site.args[i], i == 0 ? type : Type::BigInt()));
  }
  return ScalarExpr(
      site.name, type, args, ByValue(type, [](std::span<const Value> values) -> Value {
        if (std::ranges::any_of(values, &Value::is_null)) return {};
        const auto& list = values[0].As<Value::List>();
        const auto from_one = [&](const Value& place) {
          return place.As<std::int64_t>() +
                 (place.As<std::int64_t>() < 0 ? std::ssize(list) + 1 : 0);
        };
        const auto begin = std::clamp<std::int64_t>(from_one(values[1]) - 1, 0, std::ssize(list));
        return Value::List(list.begin() + begin,
                           list.begin() + std::clamp(from_one(values[2]), begin, std::ssize(list)));
      }));
}

absl::StatusOr<ExprPtr> BindListConcat(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  ExprList lists = site.args;
  ASSIGN_OR_RETURN(const Type type, Unify(lists, site.zone));
  if (type.kind() != Type::Kind::kList) return WrongTypes(site);
  const bool strict = site.name == "LIST ||";
  return ScalarExpr(site.name, type, lists, [=](Args args, std::size_t size, Faults& faults) {
    Column joined = MakeLists(type, args, size, faults, true);
    if (!strict) return joined;
    const std::vector<std::uint8_t> valid = AllValid(args, size);
    if (valid.empty()) return joined;
    const Rows rows = RowsWhere(valid);
    return joined.Take(rows).Spread(rows, size);
  });
}

// Unlike `=`, list_contains is FALSE, and not NULL, where no element matches and one is NULL.
absl::StatusOr<ExprPtr> BindContains(const CallSite& site) {
  ASSIGN_OR_RETURN(const ExprPtr any, Apply("=", site.args, site.zone));
  ASSIGN_OR_RETURN(const ExprPtr no_list, Apply("IS NULL", {site.args[0]}));
  ASSIGN_OR_RETURN(const ExprPtr no_value, Apply("IS NULL", {site.args[1]}));
  ASSIGN_OR_RETURN(const ExprPtr known,
                   Apply("coalesce", {any, ConstantExpr(Type::Boolean(), false)}));
  const ExprPtr null = ConstantExpr(Type::Boolean(), {});
  return Apply("CASE", {no_list, null, no_value, null, known});
}

// Runs an aggregate over each list's elements.
Binding Reduces(const std::string& aggregate) {
  return OnList(1, [aggregate](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    ExprPtr reducer;
    const auto bind_argument = [&](const ExprPtr& element) -> absl::StatusOr<ExprPtr> {
      ASSIGN_OR_RETURN(reducer, Apply(aggregate, {element}));
      return reducer->args[0];
    };
    ASSIGN_OR_RETURN(const ExprPtr converted, EachExpr(site.args[0], "x", bind_argument));
    const auto kernel = [reducer](Args args, std::size_t size, Faults& faults) {
      ColumnBuilder out(reducer->type);
      const Column lists = args[0].Broadcast(size);
      const Rows& offsets = lists.data().offsets;
      for (std::size_t row = 0; row < size; ++row) {
        const Column elements = lists.child(0).Slice(offsets[row], offsets[row + 1]);
        const std::unique_ptr<Accumulator> accumulator = reducer->accumulator();
        accumulator->Add({&elements, 1}, Rows(elements.size()), 1);
        const absl::StatusOr<Value> value = accumulator->Peek();
        if (!value.ok()) faults.Set(row, value.status());
        out.Append(value.value_or(Value()));
      }
      return std::move(out).Finish();
    };
    return ScalarExpr(site.name, reducer->type, {converted}, kernel);
  });
}

absl::StatusOr<ExprPtr> BindUnnest(const CallSite& site) {
  if (Contains(site.args[0],
               [](const BoundExpr& expr) { return expr.kind == BoundExpr::Kind::kUnnest; })) {
    return QueryError("unnest cannot stand inside unnest; use a subquery");
  }
  return MakeBoundExpr({.kind = BoundExpr::Kind::kUnnest,
                        .type = site.args[0]->type.element(),
                        .name = site.name,
                        .args = site.args,
                        .reads = Detail::kLabel});
}

}  // namespace

void AddListOperations(Registry& registry) {
  registry["list_transform"] = WithLambda([](const CallSite& site) { return site.args[1]; });
  registry["list_filter"] = WithLambda(BindFilter);
  registry["list_distinct"] = OnList(1, BindDistinct);
  registry["list_sort"] = Sorts(1);
  registry["list_reverse_sort"] = Sorts(-1);
  registry["list_slice"] = OnList(3, BindSlice);
  // `||` is NULL if either list is, where list_concat takes that for an empty one.
  registry["list_concat"] = registry["LIST ||"] = BindListConcat;
  registry["list_contains"] = OnList(2, SharingOperands(BindContains));
  for (const std::string aggregate : {"sum", "avg", "min", "max"})
    registry["list_" + aggregate] = Reduces(aggregate);
  registry["unnest"] = registry["FROM UNNEST"] = OnList(1, BindUnnest);
}

}  // namespace viva
