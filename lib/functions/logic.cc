#include <algorithm>

#include "core/status.h"
#include "core/values.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/shared_operands.h"

namespace viva {
namespace {

// A number is true unless it is zero.
absl::StatusOr<TermPtr> AsCondition(const TermPtr& term) {
  if (term->type.is_number()) return Apply("!=", {term, ConstantTerm(Type::BigInt(), 0)});
  absl::StatusOr<TermPtr> condition = Coerce(term, Type::Boolean());
  RETURN_IF_ERROR(Prefixed(condition.status(), "this is no condition: "));
  return condition;
}

// With one argument, it only makes that a condition.
Binding Junction(Term::Kind kind) {
  return [kind](const CallSite& site) -> absl::StatusOr<TermPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 1, kAnyNumber));
    Terms flat;
    for (const TermPtr& arg : site.args) {
      ASSIGN_OR_RETURN(const TermPtr condition, AsCondition(arg));
      std::ranges::copy(condition->kind == kind ? condition->args : Terms{condition},
                        std::back_inserter(flat));
    }
    if (flat.size() == 1) return flat[0];
    return MakeTerm(
        {.kind = kind, .type = Type::Boolean(), .name = site.name, .args = std::move(flat)});
  };
}

absl::StatusOr<TermPtr> BindNot(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 1, 1));
  ASSIGN_OR_RETURN(const TermPtr condition, AsCondition(site.args[0]));
  return ScalarTerm("NOT", Type::Boolean(), {condition},
                    Overload([](bool truth) { return !truth; }).kernel);
}

absl::StatusOr<TermPtr> BindCase(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 1, kAnyNumber));
  Terms args = site.args;
  if (args.size() % 2 == 0) return WrongTypes(site);
  Terms values;
  for (std::size_t i = 1; i < args.size(); i += 2) values.push_back(args[i]);
  values.push_back(args.back());
  ASSIGN_OR_RETURN(const Type type, Unify(values, site.zone));
  args.back() = values.back();
  for (std::size_t i = 1; i < args.size(); i += 2) {
    ASSIGN_OR_RETURN(args[i - 1], AsCondition(args[i - 1]));
    args[i] = values[i / 2];
  }
  return MakeTerm(
      {.kind = Term::Kind::kCase, .type = type, .name = "case", .args = std::move(args)});
}

Column FirstNotNull(std::span<const Column> args, std::size_t size, Faults& /*faults*/) {
  ColumnBuilder out(args[0].type());
  for (std::size_t row = 0; row < size; ++row) {
    const Column& first = *std::find_if(args.begin(), args.end() - 1, [&](const Column& arg) {
      return !arg.IsNull(RowIn(arg, row));
    });
    out.Append(first, RowIn(first, row), RowIn(first, row) + 1);
  }
  return std::move(out).Finish();
}

absl::StatusOr<TermPtr> BindCoalesce(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 1, kAnyNumber));
  if (std::ranges::any_of(site.args, IsTooLargeToRepeat)) {
    Terms args = site.args;
    ASSIGN_OR_RETURN(const Type type, Unify(args, site.zone));
    // The evaluator knows it by this name, and computes an argument only where it is needed.
    return ScalarTerm("coalesce", type, std::move(args), FirstNotNull);
  }
  Terms branches;
  for (const TermPtr& arg : std::span(site.args).first(site.args.size() - 1)) {
    ASSIGN_OR_RETURN(const TermPtr is_null, Apply("IS NULL", {arg}));
    ASSIGN_OR_RETURN(branches.emplace_back(), Apply("NOT", {is_null}));
    branches.push_back(arg);
  }
  branches.push_back(site.args.back());
  return Apply("CASE", branches, site.zone);
}

absl::StatusOr<TermPtr> BindNullIf(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  ASSIGN_OR_RETURN(const TermPtr equal, Apply("=", site.args, site.zone));
  return Apply("CASE", {equal, ConstantTerm({}, {}), site.args[0]});
}

// The least or the greatest argument that is not NULL; `sign` is -1 or 1.
Binding ExtremeArgument(int sign) {
  return [sign](const CallSite& site) -> absl::StatusOr<TermPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 1, kAnyNumber));
    Terms terms = site.args;
    ASSIGN_OR_RETURN(const Type type, Unify(terms, site.zone));
    if (IsMedia(type)) return WrongTypes(site);
    return ScalarTerm(
        site.name, type, terms, [sign](std::span<const Column> args, std::size_t size, Faults&) {
          ColumnBuilder out(args[0].type());
          for (std::size_t row = 0; row < size; ++row) {
            const Column* best = args.data();
            for (const Column& arg : args.subspan(1)) {
              if (arg.IsNull(RowIn(arg, row))) continue;
              if (best->IsNull(RowIn(*best, row)) ||
                  sign * Compare(arg, RowIn(arg, row), *best, RowIn(*best, row)) > 0) {
                best = &arg;
              }
            }
            out.Append(*best, RowIn(*best, row), RowIn(*best, row) + 1);
          }
          return std::move(out).Finish();
        });
  };
}

}  // namespace

void AddLogic(Registry& registry) {
  registry["AND"] = Junction(Term::Kind::kAnd);
  registry["OR"] = Junction(Term::Kind::kOr);
  registry["NOT"] = BindNot;
  registry["CASE"] = BindCase;
  registry["if"] = [](const CallSite& site) -> absl::StatusOr<TermPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 3, 3));
    return BindCase(site);
  };
  registry["coalesce"] = registry["ifnull"] = BindCoalesce;
  registry["nullif"] = SharingOperands(BindNullIf);
  registry["least"] = ExtremeArgument(-1);
  registry["greatest"] = ExtremeArgument(1);
}

}  // namespace viva
