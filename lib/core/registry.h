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

// Operators, scalars, aggregates, models and users' functions, by name.
using Registry = NameMap<Binding>;

}  // namespace viva
