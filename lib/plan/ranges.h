#pragma once

#include "absl/functional/function_ref.h"
#include "core/term.h"
#include "stats/binomial.h"

namespace viva {

// The least and the greatest value that a number or a truth can have, which may be infinite. Of
// each largest part that takes no call and is no constant, it asks `measure`.
Bounds RangeOf(const TermPtr& term, absl::FunctionRef<Bounds(const TermPtr&)> measure);

}  // namespace viva
