#include "functions/scalar/comparisons.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/container/flat_hash_set.h"
#include "core/detection.h"
#include "core/images.h"
#include "core/labels.h"
#include "core/status.h"
#include "core/vectorized.h"
#include "functions/builtins.h"
#include "functions/calls.h"
#include "functions/coercion.h"
#include "functions/scalar/lists.h"
#include "functions/shared_operands.h"

namespace viva {
namespace {

using Kind = Type::Kind;

// A comparison is a mask of the orderings that it accepts.
constexpr unsigned kLess = 1;
constexpr unsigned kEqual = 2;
constexpr unsigned kGreater = 4;

// Compares a column of numbers with a constant that is not NaN, in a loop that vectorizes.
template <typename T>
VIVA_VECTORIZED Column AgainstConstant(const Column& column, const std::vector<T>& values,
                                       T constant, unsigned accepted) {
  std::vector<std::uint8_t> truths(values.size());
  const bool if_less = accepted & kLess;
  const bool if_equal = accepted & kEqual;
  const bool if_greater = accepted & kGreater;
  // NaN, being neither less nor equal, is the greatest.
  std::ranges::transform(values, truths.begin(), [=](T value) -> bool {
    return (if_less & (value < constant)) | (if_equal & (value == constant)) |
           (if_greater & !(value <= constant));
  });
  return Column({.type = Type::Boolean(),
                 .size = values.size(),
                 .valid = column.data().valid,
                 .bools = std::move(truths)});
}

int CompareArguments(std::span<const Column> args, std::size_t row) {
  return Compare(args[0], RowIn(args[0], row), args[1], RowIn(args[1], row));
}

Kernel Comparison(unsigned accepted) {
  const auto accepts = [accepted](bool less, bool greater) {
    return (accepted >> (1 + int{greater} - int{less}) & 1) != 0;
  };
  return PerDistinctText(
      [accepted, accepts](std::span<const Column> args, std::size_t size, Faults& faults) {
        const Layout layout = LayoutOf(args[0].type());
        const Column::Data& left = args[0].data();
        const Column::Data& right = args[1].data();
        const bool with_constant = left.size == size && right.size == 1 && !args[1].IsNull(0);
        if (layout == Layout::kInt) {
          if (with_constant) return AgainstConstant(args[0], left.ints, right.ints[0], accepted);
          return MapRows<std::int64_t, std::int64_t>(
              args, size, faults, [&](auto a, auto b) { return accepts(b > a, a > b); });
        }
        if (layout == Layout::kDouble) {
          if (with_constant && !std::isnan(right.doubles[0]))
            return AgainstConstant(args[0], left.doubles, right.doubles[0], accepted);
          return MapRows<double, double>(args, size, faults, [&](double a, double b) {
            return std::isunordered(a, b) ? accepts(!std::isnan(a), !std::isnan(b))
                                          : accepts(b > a, a > b);
          });
        }
        return MapRowNumbers(args, size, faults, [&](std::size_t row) {
          const int order = CompareArguments(args, row);
          return accepts(order < 0, order > 0);
        });
      });
}

absl::StatusOr<ExprList> Comparable(const CallSite& site) {
  ExprList args = site.args;
  ASSIGN_OR_RETURN(const Type type, Prefixed(Unify(args, site.zone), "cannot compare: "));
  if (IsImage(type))
    return QueryError("images cannot be compared; compare their video and frame_number");
  if (type == Type::Audio()) return QueryError("audio cannot be compared; pass it to a function");
  RespellConstants(args);
  return args;
}

Binding Compares(unsigned accepted) {
  return OnAnyElement([accepted](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 2, 2));
    ASSIGN_OR_RETURN(ExprList args, Comparable(site));
    if (accepted == kEqual) RETURN_IF_ERROR(CheckLabels(args));
    return ScalarExpr(site.name, Type::Boolean(), std::move(args), Comparison(accepted));
  });
}

// `x = TRUE` is `x`, so that conjuncts and hints are seen through it.
absl::StatusOr<ExprPtr> BindEquals(const CallSite& site) {
  const ExprList& args = site.args;
  const auto is_truth = [](const ExprPtr& arg) { return arg->type == Type::Boolean(); };
  if (args.size() != 2 || !std::ranges::all_of(args, is_truth) || !args[1]->is_constant() ||
      args[1]->constant.IsNull(0))
    return Compares(kEqual)(site);
  return args[1]->constant.IsTrue(0) ? args[0] : Apply("NOT", {args[0]});
}

absl::StatusOr<ExprPtr> BindBetween(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 3, 3));
  ASSIGN_OR_RETURN(const ExprPtr from, Apply(">=", {site.args[0], site.args[1]}, site.zone));
  ASSIGN_OR_RETURN(const ExprPtr to, Apply("<=", {site.args[0], site.args[2]}, site.zone));
  return Apply("AND", {from, to});
}

Kernel Membership(std::span<const ExprPtr> constants) {
  auto keys = std::make_shared<absl::flat_hash_set<std::string>>();
  bool has_null = false;
  for (const ExprPtr& constant : constants) {
    std::string key;
    AppendKey(constant->constant, 0, key);
    keys->insert(key);
    has_null |= constant->constant.IsNull(0);
  }
  return PerDistinctText(
      [keys, has_null](std::span<const Column> args, std::size_t size, Faults& faults) {
        std::string key;
        return MapRowNumbers(args.first(1), size, faults, [&](std::size_t row) {
          key.clear();
          AppendKey(args[0], RowIn(args[0], row), key);
          const bool found = keys->contains(key);
          return found || !has_null ? std::optional(found) : std::nullopt;
        });
      });
}

absl::StatusOr<ExprPtr> BindEqualsAny(const CallSite& site) {
  ExprList tests;
  for (const ExprPtr& candidate : std::span(site.args).subspan(1)) {
    ASSIGN_OR_RETURN(tests.emplace_back(), Apply("=", {site.args[0], candidate}));
  }
  return Apply("OR", tests);
}

absl::StatusOr<ExprPtr> BindIn(const CallSite& site) {
  ASSIGN_OR_RETURN(ExprList args, Comparable(site));
  const auto candidates = std::span(args).subspan(1);
  if (candidates.empty()) return ConstantExpr(Type::Boolean(), false);
  if (std::ranges::all_of(candidates, &BoundExpr::is_constant)) {
    RETURN_IF_ERROR(CheckLabels(args));
    return ScalarExpr("IN", Type::Boolean(), args, Membership(candidates));
  }
  return SharingOperands(BindEqualsAny)({site.name, args});
}

// `x IN ?` with a list for its parameter means the same as the list written out.
absl::StatusOr<ExprPtr> BindInAnyForm(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 1, kAnyNumber));
  CallSite flat = site;
  const ExprPtr& last = site.args.back();
  if (site.args.size() == 2 && last->type.is_list() && !last->is_constant())
    return Apply("=", site.args, site.zone);
  if (site.args.size() == 2 && last->type.is_list() && !last->constant.IsNull(0)) {
    flat.args.pop_back();
    const Column& elements = last->constant.child(0);
    for (std::size_t i = 0; i < elements.size(); ++i)
      flat.args.push_back(ConstantExpr(elements.type(), elements.Get(i)));
  }
  return OnAnyElement(BindIn)(flat);
}

absl::StatusOr<ExprPtr> BindIsNull(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 1, 1));
  const auto kernel = [](std::span<const Column> args, std::size_t size, Faults& faults) {
    return MapRowNumbers({}, size, faults,
                         [&](std::size_t row) { return args[0].IsNull(RowIn(args[0], row)); });
  };
  return ScalarExpr("is_null", Type::Boolean(), {NullIfUndecodable(site.args[0])}, kernel,
                    Detail::kLabel);
}

absl::StatusOr<ExprPtr> BindIsDistinctFrom(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  ASSIGN_OR_RETURN(ExprList both, Comparable(site));
  RETURN_IF_ERROR(CheckLabels(both));
  const auto kernel = [](std::span<const Column> args, std::size_t size, Faults& faults) {
    return MapRowNumbers({}, size, faults,
                         [&](std::size_t row) { return CompareArguments(args, row) != 0; });
  };
  return ScalarExpr(site.name, Type::Boolean(), std::move(both), kernel);
}

std::vector<std::uint8_t> AnyElement(const Column& lists, std::span<const std::uint8_t> flags) {
  std::vector<std::uint8_t> any(lists.size());
  // Matches are mostly rare, and then visiting only the set flags is quickest.
  if (CountSet(flags) < lists.size() / 4) {
    const std::uint32_t* ends = lists.data().offsets.data() + 1;
    std::size_t row = 0;
    for (const std::uint32_t element : RowsWhere(flags)) {
      while (ends[row] <= element) ++row;
      any[row] = 1;
    }
    return any;
  }
  const std::vector<std::uint32_t> before = CountBefore(lists, flags);
  std::transform(before.begin() + 1, before.end(), before.begin(), any.begin(), std::greater());
  return any;
}

// SQL's ANY over a list of booleans: NULL if none is true but one is NULL.
Column AnyTrue(std::span<const Column> args, std::size_t size, Faults& /*faults*/) {
  const Column lists = args[0].Broadcast(size);
  const Column& truths = lists.child(0);
  Column::Data any{.type = Type::Boolean(),
                   .size = size,
                   .valid = lists.data().valid,
                   .bools = truths.has_nulls() ? AnyElement(lists, truths.Truths())
                                               : AnyElement(lists, truths.data().bools)};
  if (truths.has_nulls()) {
    std::vector<std::uint8_t> nulls = truths.data().valid;
    for (std::uint8_t& flag : nulls) flag = !flag;
    nulls = AnyElement(lists, nulls);
    any.valid.resize(size, 1);
    for (std::size_t row = 0; row < size; ++row) any.valid[row] &= any.bools[row] || !nulls[row];
  }
  return Column(std::move(any));
}

absl::StatusOr<ExprPtr> BindOnAnyElement(const Binding& test, CallSite site) {
  ExprList& args = site.args;
  const auto is_list = [](const ExprPtr& arg) { return arg->type.is_list(); };
  if (std::ranges::count_if(args, is_list) == 1 && args.size() > 1) {
    RespellConstants(args);
    const std::size_t list = std::ranges::find_if(args, is_list) - args.begin();
    const auto test_element = [&](const ExprPtr& element) {
      CallSite inner = site;
      inner.args[list] = element;
      return BindOnAnyElement(test, std::move(inner));
    };
    ASSIGN_OR_RETURN(const ExprPtr truths, EachExpr(args[list], "x", test_element));
    return ScalarExpr("any", Type::Boolean(), {truths}, AnyTrue);
  }
  if (std::ranges::any_of(args, [](const ExprPtr& arg) { return arg->type == Type::Text(); })) {
    for (ExprPtr& arg : args) {
      if (arg->type.kind() == Kind::kDetection) arg = FieldExpr(arg, kLabelField);
    }
  }
  return test(site);
}

}  // namespace

Binding OnAnyElement(Binding test) {
  return [test = std::move(test)](const CallSite& site) { return BindOnAnyElement(test, site); };
}

Binding CheckingLabels(Binding test) {
  return [test = std::move(test)](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    ASSIGN_OR_RETURN(ExprPtr expr, test(site));
    RETURN_IF_ERROR(CheckSomeLabelPasses(*expr));
    return expr;
  };
}

void AddComparisons(Registry& registry) {
  registry["="] = BindEquals;
  registry["<"] = Compares(kLess);
  registry["<="] = Compares(kLess | kEqual);
  registry[">"] = Compares(kGreater);
  registry[">="] = Compares(kGreater | kEqual);
  // On a list, != means that no element is equal, and not that some element differs.
  registry["!="] = [](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    ASSIGN_OR_RETURN(const ExprPtr equal, Apply("=", site.args, site.zone));
    return Apply("NOT", {equal});
  };
  registry["BETWEEN"] = SharingOperands(OnAnyElement(BindBetween));
  registry["IN"] = BindInAnyForm;
  registry["IS NULL"] = BindIsNull;
  registry["IS DISTINCT FROM"] = BindIsDistinctFrom;
}

}  // namespace viva
