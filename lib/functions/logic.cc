#include <algorithm>

#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"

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

// The least or the greatest argument that is not NULL; `sign` is -1 or 1.
Binding Extreme(int sign) {
  return [sign](const CallSite& site) -> absl::StatusOr<TermPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 1, kAnyNumber));
    Terms terms = site.args;
    ASSIGN_OR_RETURN(const Type type, Unify(terms));
    if (type == Type::Image()) return WrongTypes(site);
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
  registry["least"] = Extreme(-1);
  registry["greatest"] = Extreme(1);
}

}  // namespace viva
