#pragma once

#include "absl/functional/function_ref.h"
#include "core/bound_expr.h"
#include "stats/binomial.h"

namespace viva {

// Bounds on the value of a number or a BOOLEAN, which may be infinite. `measure` supplies the
// bounds of each largest subexpression that takes no call and is no constant.
Bounds RangeOf(const ExprPtr& expr, absl::FunctionRef<Bounds(const ExprPtr&)> measure);

}  // namespace viva
