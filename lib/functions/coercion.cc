#include "functions/coercion.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/images.h"
#include "core/status.h"

namespace viva {
namespace {

bool IsTextConstant(const BoundExpr& expr) {
  return expr.is_constant() && expr.type == Type::Text() && !expr.constant.IsNull(0);
}

std::string TypesOf(const ExprList& exprs) {
  return absl::StrJoin(
      exprs, " and ", [](std::string* out, const ExprPtr& expr) { *out += expr->type.ToString(); });
}

Kernel Widen(const Type& from, const Type& to, absl::TimeZone zone) {
  if (from == Type::BigInt() && to == Type::Double()) {
    return Overload([](std::int64_t number) { return static_cast<double>(number); }).kernel;
  }
  return ByValue(to, [=](std::span<const Value> args) { return Conform(args[0], to, zone); });
}

}  // namespace

absl::Status CheckArguments(const CallSite& site, std::size_t least, std::size_t most) {
  if (site.distinct || site.filter)
    return QueryError("DISTINCT and FILTER are for aggregates, and ", site.name, " is none");
  if (site.has_lambda) return QueryError(site.name, " takes no lambda");
  if (!site.named.empty())
    return QueryError(site.name, " has no parameter \"", site.named.begin()->first, "\"");
  if (site.args.size() >= least && site.args.size() <= most) return absl::OkStatus();
  const std::string more = most == least        ? ""
                           : most == kAnyNumber ? " or more"
                                                : absl::StrCat(" to ", most);
  return QueryError(site.name, " takes ", least, more, most == 1 ? " argument" : " arguments",
                    ", not ", site.args.size());
}

absl::Status WrongTypes(const CallSite& site) {
  return QueryError(site.name, " cannot be applied to ", TypesOf(site.args));
}

absl::StatusOr<ExprPtr> Coerce(const ExprPtr& expr, const Type& type, absl::TimeZone zone) {
  if (expr->type == type) return expr;
  if (IsImage(expr->type) && IsImage(type))
    return type == Type::Image() ? expr : EditedExpr(expr, EditsOf(expr));
  if (IsTextConstant(*expr) && IsScalar(type)) {
    ASSIGN_OR_RETURN(const Value value, ParseValue(expr->constant.Text(0), type, zone));
    return ConstantExpr(type, value);
  }
  const bool makes_vector =
      type == Type::Vector() && CommonType(expr->type, type) == Type::List(Type::Double());
  if (CommonType(expr->type, type) != type && !makes_vector) {
    return QueryError("expected ", type.ToString(), ", not ", expr->type.ToString());
  }
  return WithTraits(
      ScalarExpr("to_" + type.ToString(), type, {expr}, Widen(expr->type, type, zone)),
      {.range = FunctionTraits::Range::kSame});
}

absl::StatusOr<ExprList> CoerceArguments(const CallSite& site, std::size_t least,
                                         const std::vector<Type>& types) {
  RETURN_IF_ERROR(CheckArguments(site, least, types.size()));
  ExprList args;
  for (const ExprPtr& given : site.args) {
    const absl::StatusOr<ExprPtr> arg = Coerce(given, types[args.size()]);
    if (!arg.ok()) return WrongTypes(site);
    args.push_back(*arg);
  }
  return args;
}

absl::StatusOr<Value> ConstantOf(const ExprPtr& expr, std::string_view what, const Type& type) {
  const absl::StatusOr<ExprPtr> fitted = Coerce(expr, type);
  if (fitted.ok() && (*fitted)->is_constant() && !(*fitted)->constant.IsNull(0))
    return (*fitted)->value();
  return QueryError(what, " must be a constant ",
                    type == Type::Double() ? "number" : type.ToString());
}

absl::StatusOr<Value> TakeOption(CallSite& site, const std::string& name, const Type& type,
                                 const Value& otherwise) {
  const auto given = site.named.extract(name);
  return given ? ConstantOf(given.mapped(), name, type) : otherwise;
}

absl::StatusOr<Type> Unify(ExprList& exprs, absl::TimeZone zone) {
  // A text constant takes the others' type, as in `timestamp > '2024-05-01'`.
  Type common;
  for (const ExprPtr& expr : exprs) {
    if (IsTextConstant(*expr)) continue;
    const std::optional<Type> wider = CommonType(common, expr->type);
    if (!wider)
      return QueryError(common.ToString(), " and ", expr->type.ToString(), " have no common type");
    common = *wider;
  }
  if (common == Type() &&
      std::ranges::any_of(exprs, [](auto& expr) { return IsTextConstant(*expr); })) {
    common = Type::Text();
  }
  for (ExprPtr& expr : exprs) {
    ASSIGN_OR_RETURN(expr, Coerce(expr, common, zone));
  }
  return common;
}

Binding Overloads(std::vector<Overload> forms) {
  return [forms = std::move(forms)](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    const auto arity = [](const Overload& form) { return form.parameters.size(); };
    RETURN_IF_ERROR(CheckArguments(site, arity(std::ranges::min(forms, {}, arity)),
                                   arity(std::ranges::max(forms, {}, arity))));
    const auto exact = std::ranges::find_if(forms, [&](const Overload& form) {
      return std::ranges::equal(form.parameters, site.args, {}, {}, &BoundExpr::type);
    });
    for (const Overload& form :
         std::span(exact == forms.end() ? forms.begin() : exact, forms.end())) {
      if (arity(form) != site.args.size()) continue;
      ExprList args;
      for (const Type& type : form.parameters) {
        const ExprPtr& given = site.args[args.size()];
        // A BOOLEAN compares with numbers, but arithmetic does not take one.
        if (given->type == Type::Boolean() && type.is_number()) break;
        const absl::StatusOr<ExprPtr> arg = Coerce(given, type, site.zone);
        if (!arg.ok()) break;
        args.push_back(*arg);
      }
      if (args.size() == arity(form)) {
        return ScalarExpr(site.name, form.returns, std::move(args), PerDistinctText(form.kernel));
      }
    }
    return WrongTypes(site);
  };
}

Binding OverloadsInZone(std::function<std::vector<Overload>(absl::TimeZone)> forms) {
  return [forms = std::move(forms)](const CallSite& site) {
    return Overloads(forms(site.zone))(site);
  };
}

}  // namespace viva
