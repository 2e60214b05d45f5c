#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/registry.h"
#include "core/status.h"
#include "functions/kernels.h"

// Checks the arguments of calls, and applies SQL's implicit conversions to them.

namespace viva {

inline constexpr std::size_t kAnyNumber = ~std::size_t{0};

// Requires between `least` and `most` arguments, none of them named or a lambda, and no DISTINCT or
// FILTER.
absl::Status CheckArguments(const CallSite& site, std::size_t least, std::size_t most);

// The call's argument for each of `parameters`, by position or by name; null where it gives none.
// The error for an unknown name suggests `options` too.
absl::StatusOr<ExprList> MatchArguments(CallSite site, const auto& parameters,
                                        std::vector<std::string> options = {}) {
  const NameMap<ExprPtr> named = std::exchange(site.named, {});
  RETURN_IF_ERROR(
      CheckArguments(site, std::min(site.args.size(), parameters.size()), parameters.size()));
  site.args.resize(parameters.size());
  for (const auto& parameter : parameters) options.push_back(parameter.name);
  for (const auto& [name, arg] : named) {
    const auto* parameter = FindNamed(parameters, name);
    if (!parameter) return UnknownName("parameter", name, options);
    if (std::exchange(site.args[parameter - parameters.data()], arg))
      return QueryError("argument ", name, " is given twice");
  }
  return site.args;
}

// The error for arguments of types that the function does not take.
absl::Status WrongTypes(const CallSite& site);

// Converts a narrower type, NULL, or a text constant that spells a value of the type. Where a
// plain IMAGE is asked for, an edited one stays as it is.
absl::StatusOr<ExprPtr> Coerce(const ExprPtr& expr, const Type& type,
                               absl::TimeZone zone = absl::UTCTimeZone());

// CheckArguments, and then Coerce of each argument to its type. The first `least` are required.
absl::StatusOr<ExprList> CoerceArguments(const CallSite& site, std::size_t least,
                                         const std::vector<Type>& types);

// The value of an expression that must be a constant, and not NULL. `what` names it in the error.
absl::StatusOr<Value> ConstantOf(const ExprPtr& expr, std::string_view what, const Type& type);
// Removes the named argument from the call and returns ConstantOf it, or else `otherwise`.
absl::StatusOr<Value> TakeOption(CallSite& site, const std::string& name, const Type& type,
                                 const Value& otherwise);

// Converts the expressions to their common type, and returns that type.
absl::StatusOr<Type> Unify(ExprList& exprs, absl::TimeZone zone);

// One form of a scalar function.
struct Overload {
  // Wraps a function of single values, as MapRows takes. Its C++ types give the SQL types.
  template <typename F>
  // NOLINTNEXTLINE(google-explicit-constructor)
  Overload(F f) : Overload(f, static_cast<decltype(std::function(f))*>(nullptr)) {}

  std::vector<Type> parameters;
  Type returns;
  Kernel kernel;

 private:
  template <typename F, typename Out, typename... In>
  Overload(F f, std::function<Out(In...)>* /*signature*/)
      : parameters{SqlType<In>()...},
        returns(SqlType<Out>()),
        kernel([f](std::span<const Column> args, std::size_t size, Faults& faults) {
          return MapRows<In...>(args, size, faults, f);
        }) {}
};

// Binds to the form that has the arguments' types, or else to the first that they convert to.
Binding Overloads(std::vector<Overload> forms);
// As Overloads, for forms that depend on the time zone.
Binding OverloadsInZone(std::function<std::vector<Overload>(absl::TimeZone)> forms);

}  // namespace viva
