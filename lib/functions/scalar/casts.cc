#include <cmath>

#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"

namespace viva {
namespace {

bool CanCast(const Type& from, const Type& to) {
  if (CommonType(from, to) == to) return true;
  if (from.is_list() && to.is_list()) return CanCast(from.element(), to.element());
  if (!IsScalar(from) || !IsScalar(to)) return false;
  const auto is_time = [](const Type& type) {
    return type == Type::Date() || type == Type::Timestamp();
  };
  if (from == Type::Text() || to == Type::Text()) return true;
  return from != Type::Interval() && to != Type::Interval() && is_time(from) == is_time(to);
}

absl::StatusOr<Value> ToWhole(double rounded) {
  if (rounded >= -0x1p63 && rounded < 0x1p63) return static_cast<std::int64_t>(rounded);
  return QueryError(rounded, " does not fit in a BIGINT");
}

// With `lenient`, as in TRY_CAST, a value or a list's element that cannot be cast becomes NULL.
absl::StatusOr<Value> Cast(const Value& value, const Type& to, bool lenient, absl::TimeZone zone) {
  const auto convert = [&]() -> absl::StatusOr<Value> {
    if (value.is_null()) return value;
    if (to == Type::Text()) return value.ToString(zone);
    if (value.Is<std::string>()) {
      absl::StatusOr<Value> parsed = ParseValue(value.As<std::string>(), to, zone);
      if (parsed.ok() || to != Type::BigInt()) return parsed;
      const absl::StatusOr<Value> fraction = ParseValue(value.As<std::string>(), Type::Double());
      return fraction.ok() ? ToWhole(std::round(fraction->As<double>())) : parsed;
    }
    if (to.is_list()) {
      Value::List list =
          (value.Is<Value::List>() ? value : *Conform(value, Type::List(Type::Double())))
              .As<Value::List>();
      for (Value& element : list) {
        ASSIGN_OR_RETURN(element, Cast(element, to.element(), lenient, zone));
      }
      return Conform(list, to);
    }
    if (to == Type::Boolean()) return Conform(value, Type::Double())->As<double>() != 0;
    if (to == Type::BigInt() && value.Is<double>())
      return ToWhole(std::nearbyint(value.As<double>()));
    if (to == Type::Date() && value.Is<absl::Time>())
      return absl::ToCivilDay(value.As<absl::Time>(), zone);
    return Conform(value, to, zone);
  };
  absl::StatusOr<Value> result = convert();
  return result.ok() || !lenient ? result : Value();
}

absl::StatusOr<ExprPtr> CastExpr(const ExprPtr& expr, const Type& to, bool lenient,
                                 absl::TimeZone zone) {
  if (expr->type == to) return expr;
  if (!CanCast(expr->type, to))
    return QueryError("cannot cast ", expr->type.ToString(), " to ", to.ToString());
  if (CommonType(expr->type, to) == to) return Coerce(expr, to, zone);
  const Kernel kernel =
      ByValue(to, [=](std::span<const Value> args) { return Cast(args[0], to, lenient, zone); });
  return WithTraits(ScalarExpr((lenient ? "try_to_" : "to_") + to.ToString(), to, {expr},
                               PerDistinctText(kernel)),
                    {.range = FunctionTraits::Range::kRounded});
}

// The second argument spells the type.
Binding Casts(bool lenient) {
  return [lenient](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 2, 2));
    const std::string name = site.args[1]->is_constant() ? site.args[1]->value().ToString() : "";
    if (const std::optional<Type> type = ParseType(name))
      return CastExpr(site.args[0], *type, lenient, site.zone);
    return UnknownType(name);
  };
}

}  // namespace

void AddCasts(Registry& registry) {
  registry["CAST"] = Casts(false);
  registry["TRY_CAST"] = Casts(true);
  // Casts to the type of the second argument, which SQL may have no name for.
  registry["CAST LIKE"] = [](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 2, 2));
    return CastExpr(site.args[0], site.args[1]->type, false, site.zone);
  };
}

}  // namespace viva
