#include "functions/comparisons.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/calls.h"
#include "functions/coercion.h"
#include "functions/lists.h"

namespace viva {
namespace {

using Kind = Type::Kind;

// The orders that a comparison accepts.
constexpr unsigned kLess = 1;
constexpr unsigned kEqual = 2;
constexpr unsigned kGreater = 4;

Kernel Comparison(unsigned accepted) {
  const auto accepts = [accepted](bool less, bool greater) {
    return (accepted >> (1 + int{greater} - int{less}) & 1) != 0;
  };
  return PerDistinctText([accepts](std::span<const Column> args, std::size_t size, Faults& faults) {
    const Layout layout = LayoutOf(args[0].type());
    if (layout == Layout::kInt) {
      return MapRows<std::int64_t, std::int64_t>(
          args, size, faults, [&](auto a, auto b) { return accepts(a<b, a> b); });
    }
    if (layout == Layout::kDouble) {
      return MapRows<double, double>(args, size, faults, [&](double a, double b) {
        return std::isunordered(a, b) ? accepts(!std::isnan(a), !std::isnan(b))
                                      : accepts(a<b, a> b);
      });
    }
    Output out(Type::Boolean(), size, AllValid(args, size), faults);
    for (std::size_t row = 0; row < size; ++row) {
      const int order = Compare(args[0], RowIn(args[0], row), args[1], RowIn(args[1], row));
      out.Set(row, accepts(order < 0, order > 0));
    }
    return std::move(out).Finish();
  });
}

absl::StatusOr<Terms> Comparable(const CallSite& site) {
  Terms args = site.args;
  const absl::StatusOr<Type> type = Unify(args);
  RETURN_IF_ERROR(Prefixed(type.status(), "cannot compare: "));
  if (*type == Type::Image())
    return QueryError("images cannot be compared; compare their video and frame_number");
  return args;
}

Binding Compares(unsigned accepted) {
  return OnAnyElement([accepted](const CallSite& site) -> absl::StatusOr<TermPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 2, 2));
    ASSIGN_OR_RETURN(Terms args, Comparable(site));
    return ScalarTerm(site.name, Type::Boolean(), std::move(args), Comparison(accepted));
  });
}

absl::StatusOr<TermPtr> BindBetween(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 3, 3));
  ASSIGN_OR_RETURN(const TermPtr from, Apply(">=", {site.args[0], site.args[1]}));
  ASSIGN_OR_RETURN(const TermPtr to, Apply("<=", {site.args[0], site.args[2]}));
  return Apply("AND", {from, to});
}

Kernel Membership(std::span<const TermPtr> constants) {
  auto keys = std::make_shared<absl::flat_hash_set<std::string>>();
  bool has_null = false;
  for (const TermPtr& constant : constants) {
    std::string key;
    AppendKey(constant->constant, 0, key);
    keys->insert(key);
    has_null |= constant->constant.IsNull(0);
  }
  return PerDistinctText(
      [keys, has_null](std::span<const Column> args, std::size_t size, Faults& faults) {
        Output out(Type::Boolean(), size, AllValid(args.first(1), size), faults);
        std::string key;
        for (std::size_t row = 0; row < size; ++row) {
          key.clear();
          AppendKey(args[0], RowIn(args[0], row), key);
          const bool found = keys->contains(key);
          out.Set(row, found || !has_null ? std::optional(found) : std::nullopt);
        }
        return std::move(out).Finish();
      });
}

absl::StatusOr<TermPtr> BindIn(const CallSite& site) {
  ASSIGN_OR_RETURN(Terms args, Comparable(site));
  const auto candidates = std::span(args).subspan(1);
  if (candidates.empty()) return ConstantTerm(Type::Boolean(), false);
  if (std::ranges::all_of(candidates, &Term::is_constant)) {
    return ScalarTerm("IN", Type::Boolean(), args, Membership(candidates));
  }
  Terms tests;
  for (const TermPtr& candidate : candidates) {
    ASSIGN_OR_RETURN(tests.emplace_back(), Apply("=", {args[0], candidate}));
  }
  return Apply("OR", tests);
}

// `x IN ?` with a list for its parameter means the same as the list written out.
absl::StatusOr<TermPtr> BindInAnyForm(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 1, kAnyNumber));
  CallSite flat = site;
  const TermPtr& last = site.args.back();
  if (site.args.size() == 2 && last->type.is_list() && !last->is_constant())
    return Apply("=", site.args);
  if (site.args.size() == 2 && last->type.is_list() && !last->constant.IsNull(0)) {
    flat.args.pop_back();
    const Column& elements = last->constant.child(0);
    for (std::size_t i = 0; i < elements.size(); ++i)
      flat.args.push_back(ConstantTerm(elements.type(), elements.Get(i)));
  }
  return OnAnyElement(BindIn)(flat);
}

absl::StatusOr<TermPtr> BindIsNull(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 1, 1));
  return ScalarTerm("is_null", Type::Boolean(), {NullIfUndecodable(site.args[0])},
                    [](std::span<const Column> args, std::size_t size, Faults& faults) {
                      Output out(Type::Boolean(), size, {}, faults);
                      for (std::size_t row = 0; row < size; ++row)
                        out.Set(row, args[0].IsNull(RowIn(args[0], row)));
                      return std::move(out).Finish();
                    });
}

absl::StatusOr<TermPtr> BindIsDistinctFrom(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  ASSIGN_OR_RETURN(Terms both, Comparable(site));
  return ScalarTerm(
      site.name, Type::Boolean(), std::move(both),
      [](std::span<const Column> args, std::size_t size, Faults& faults) {
        Output out(Type::Boolean(), size, {}, faults);
        for (std::size_t row = 0; row < size; ++row) {
          out.Set(row, Compare(args[0], RowIn(args[0], row), args[1], RowIn(args[1], row)) != 0);
        }
        return std::move(out).Finish();
      });
}

// SQL's ANY over a list of truths: NULL if none is true but one is NULL.
Column AnyTrue(std::span<const Column> args, std::size_t size, Faults& faults) {
  const Column lists = args[0].Broadcast(size);
  const std::vector<std::uint32_t>& offsets = lists.data().offsets;
  const Column& truths = lists.child(0);
  Output out(Type::Boolean(), size, lists.data().valid, faults);
  for (std::size_t row = 0; row < size; ++row) {
    bool any = false;
    bool unknown = false;
    for (auto i = offsets[row]; i < offsets[row + 1]; ++i) {
      any |= truths.IsTrue(i);
      unknown |= truths.IsNull(i);
    }
    out.Set(row, any || !unknown ? std::optional(any) : std::nullopt);
  }
  return std::move(out).Finish();
}

absl::StatusOr<TermPtr> BindOnAnyElement(const Binding& test, CallSite site) {
  Terms& args = site.args;
  const auto is_list = [](const TermPtr& arg) { return arg->type.is_list(); };
  if (std::ranges::count_if(args, is_list) == 1 && args.size() > 1) {
    const std::size_t list = std::ranges::find_if(args, is_list) - args.begin();
    const auto test_element = [&](const TermPtr& element) {
      CallSite inner = site;
      inner.args[list] = element;
      return BindOnAnyElement(test, std::move(inner));
    };
    ASSIGN_OR_RETURN(const TermPtr truths, EachTerm(args[list], "x", test_element));
    return ScalarTerm("any", Type::Boolean(), {truths}, AnyTrue);
  }
  if (std::ranges::any_of(args, [](const TermPtr& arg) { return arg->type == Type::Text(); })) {
    for (TermPtr& arg : args) {
      if (arg->type.kind() == Kind::kDetection) arg = FieldTerm(arg, 0);
    }
  }
  return test(site);
}

}  // namespace

Binding OnAnyElement(Binding test) {
  return [test = std::move(test)](const CallSite& site) { return BindOnAnyElement(test, site); };
}

void AddComparisons(Registry& registry) {
  registry["="] = Compares(kEqual);
  registry["<"] = Compares(kLess);
  registry["<="] = Compares(kLess | kEqual);
  registry[">"] = Compares(kGreater);
  registry[">="] = Compares(kGreater | kEqual);
  // "No element is", and not "some element is not".
  registry["!="] = [](const CallSite& site) -> absl::StatusOr<TermPtr> {
    ASSIGN_OR_RETURN(const TermPtr equal, Apply("=", site.args));
    return Apply("NOT", {equal});
  };
  registry["BETWEEN"] = OnAnyElement(BindBetween);
  registry["IN"] = BindInAnyForm;
  registry["IS NULL"] = BindIsNull;
  registry["IS DISTINCT FROM"] = BindIsDistinctFrom;
}

}  // namespace viva
