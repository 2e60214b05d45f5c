#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/registry.h"
#include "functions/kernels.h"

// Checks calls' arguments, and converts them where SQL does so by itself.

namespace viva {

inline constexpr std::size_t kAnyNumber = ~std::size_t{0};

// Requires between `least` and `most` arguments, none of them named or a lambda, and no DISTINCT or
// FILTER.
absl::Status CheckArguments(const CallSite& site, std::size_t least, std::size_t most);

// Says that the function does not take arguments of these types.
absl::Status WrongTypes(const CallSite& site);

// Converts a narrower type, NULL, or a text constant that spells a value of the type. Where a
// plain IMAGE is asked for, an edited one stays as it is.
absl::StatusOr<TermPtr> Coerce(const TermPtr& term, const Type& type,
                               absl::TimeZone zone = absl::UTCTimeZone());

// The value of a term that must be a constant, and not NULL.
absl::StatusOr<Value> ConstantOf(const TermPtr& term, std::string_view what, const Type& type);
// The same for the argument of this name, which it removes from the call.
absl::StatusOr<Value> TakeOption(CallSite& site, const std::string& name, const Type& type,
                                 const Value& otherwise);

// Converts all to their common type, which it returns.
absl::StatusOr<Type> Unify(Terms& terms, absl::TimeZone zone);

// One form of a scalar function.
struct Overload {
  // From a function of single values, as MapRows takes. Its C++ types give the SQL ones.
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
// The same, for forms that depend on the time zone.
Binding OverloadsInZone(std::function<std::vector<Overload>(absl::TimeZone)> forms);

}  // namespace viva
