#pragma once

#include "core/registry.h"

// Some functions expand into several that each read an operand, as `x BETWEEN a AND b` reads x
// twice. That shows the planner what they mean, but nesting them would double the expression at
// each level.

namespace viva {

// Whether an operand is too large to be written out more than once.
bool IsTooLargeToRepeat(const ExprPtr& operand);

// Wraps `bind` so that it computes an operand that is too large to repeat only once.
Binding SharingOperands(Binding bind);

}  // namespace viva
