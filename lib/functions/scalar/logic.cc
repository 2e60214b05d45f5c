#include <algorithm>

#include "core/status.h"
#include "core/values.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/shared_operands.h"

namespace viva {
namespace {

// A number is true unless it is zero.
absl::StatusOr<ExprPtr> AsCondition(const ExprPtr& expr) {
  if (expr->type.is_number()) return Apply("!=", {expr, ConstantExpr(Type::BigInt(), 0)});
  return Prefixed(Coerce(expr, Type::Boolean()), "this is no condition: ");
}

// Binds AND or OR. With one argument, the result is that argument as a condition.
Binding Junction(BoundExpr::Kind kind) {
  return [kind](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 1, kAnyNumber));
    ExprList flat;
    for (const ExprPtr& arg : site.args) {
      ASSIGN_OR_RETURN(const ExprPtr condition, AsCondition(arg));
      std::ranges::copy(condition->kind == kind ? condition->args : ExprList{condition},
                        std::back_inserter(flat));
    }
    if (flat.size() == 1) return flat[0];
    return MakeBoundExpr(
        {.kind = kind, .type = Type::Boolean(), .name = site.name, .args = std::move(flat)});
  };
}

absl::StatusOr<ExprPtr> BindNot(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 1, 1));
  ASSIGN_OR_RETURN(const ExprPtr condition, AsCondition(site.args[0]));
  return ScalarExpr("NOT", Type::Boolean(), {condition},
                    Overload([](bool truth) { return !truth; }).kernel);
}

absl::StatusOr<ExprPtr> BindCase(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 1, kAnyNumber));
  ExprList args = site.args;
  if (args.size() % 2 == 0) return WrongTypes(site);
  ExprList values;
  for (std::size_t i = 1; i < args.size(); i += 2) values.push_back(args[i]);
  values.push_back(args.back());
  ASSIGN_OR_RETURN(const Type type, Unify(values, site.zone));
  args.back() = values.back();
  for (std::size_t i = 1; i < args.size(); i += 2) {
    ASSIGN_OR_RETURN(args[i - 1], AsCondition(args[i - 1]));
    args[i] = values[i / 2];
  }
  return MakeBoundExpr(
      {.kind = BoundExpr::Kind::kCase, .type = type, .name = "case", .args = std::move(args)});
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

absl::StatusOr<ExprPtr> BindCoalesce(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 1, kAnyNumber));
  if (std::ranges::any_of(site.args, IsTooLargeToRepeat)) {
    ExprList args = site.args;
    ASSIGN_OR_RETURN(const Type type, Unify(args, site.zone));
    return WithTraits(ScalarExpr("coalesce", type, std::move(args), FirstNotNull),
                      {.is_first_not_null = true});
  }
  ExprList branches;
  for (const ExprPtr& arg : std::span(site.args).first(site.args.size() - 1)) {
    ASSIGN_OR_RETURN(const ExprPtr is_null, Apply("IS NULL", {arg}));
    ASSIGN_OR_RETURN(branches.emplace_back(), Apply("NOT", {is_null}));
    branches.push_back(arg);
  }
  branches.push_back(site.args.back());
  return Apply("CASE", branches, site.zone);
}

absl::StatusOr<ExprPtr> BindNullIf(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  ASSIGN_OR_RETURN(const ExprPtr equal, Apply("=", site.args, site.zone));
  return Apply("CASE", {equal, ConstantExpr({}, {}), site.args[0]});
}

// The least or the greatest argument that is not NULL; `sign` is -1 or 1.
Binding ExtremeArgument(int sign) {
  return [sign](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 1, kAnyNumber));
    ExprList exprs = site.args;
    ASSIGN_OR_RETURN(const Type type, Unify(exprs, site.zone));
    if (IsMedia(type)) return WrongTypes(site);
    return ScalarExpr(
        site.name, type, exprs, [sign](std::span<const Column> args, std::size_t size, Faults&) {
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
  registry["AND"] = Junction(BoundExpr::Kind::kAnd);
  registry["OR"] = Junction(BoundExpr::Kind::kOr);
  registry["NOT"] = BindNot;
  registry["CASE"] = BindCase;
  registry["if"] = [](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 3, 3));
    return BindCase(site);
  };
  registry["coalesce"] = registry["ifnull"] = BindCoalesce;
  registry["nullif"] = SharingOperands(BindNullIf);
  registry["least"] = WithRange(FunctionTraits::Range::kLeast, ExtremeArgument(-1));
  registry["greatest"] = WithRange(FunctionTraits::Range::kGreatest, ExtremeArgument(1));
}

}  // namespace viva
