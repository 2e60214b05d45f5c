#pragma once

#include <functional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/names.h"
#include "core/term.h"

namespace viva {

// A use of a function or an operator, with its arguments bound.
struct CallSite {
  std::string name;
  Terms args;
  absl::TimeZone zone;  // The one that clocks and calendars are read in.
  NameMap<TermPtr> named;
  bool distinct = false;
  TermPtr filter;         // The condition of FILTER, if there is one.
  bool has_over = false;  // OVER follows; the binder adds that to the term.
  bool has_lambda =
      false;  // The second argument is a lambda's values for the first one's elements.
};

// Checks a use and makes its term. That may be several, which is how a built-in is a macro.
using Binding = std::function<absl::StatusOr<TermPtr>(const CallSite& site)>;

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
