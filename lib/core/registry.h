#pragma once

#include <functional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/bound_expr.h"
#include "core/names.h"

namespace viva {

// A use of a function or an operator, with its arguments bound.
struct CallSite {
  std::string name;
  ExprList args;
  absl::TimeZone zone;  // For the functions of dates and times.
  NameMap<ExprPtr> named;
  bool distinct = false;
  ExprPtr filter;           // The condition of FILTER, if there is one.
  bool has_over = false;    // OVER follows; the binder applies it.
  bool has_lambda = false;  // Argument 2 is a lambda, mapped over argument 1.
};

// Checks a call and binds it. A built-in may act as a macro, and return a tree of expressions.
using Binding = std::function<absl::StatusOr<ExprPtr>(const CallSite& site)>;

// Declares the range of a binding that makes one scalar function of its own.
inline Binding WithRange(FunctionTraits::Range range, Binding binding) {
  return [range, binding = std::move(binding)](const CallSite& site) {
    const absl::StatusOr<ExprPtr> scalar = binding(site);
    return scalar.ok() ? WithTraits(*scalar, {.range = range}) : scalar;
  };
}

// `system.len` is the built-in `len`, even where a user's function has taken that name. A registry
// has an entry with this prefix only then.
inline constexpr std::string_view kSystemPrefix = "system.";

// Operators, scalars, aggregates, models and users' functions, by name.
using Registry = NameMap<Binding>;

// Adds a built-in to a registry that may hold users' functions, which keep their names.
inline void AddBuiltin(Registry& registry, const std::string& name, Binding binding) {
  registry[registry.contains(name) ? std::string(kSystemPrefix) + name : name] = std::move(binding);
}

}  // namespace viva
