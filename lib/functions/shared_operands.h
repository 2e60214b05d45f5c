#pragma once

#include "core/registry.h"

// Some functions are bound as several that each read an operand, as `x BETWEEN a AND b` reads x
// twice. That shows the planner what they mean, but nested in each other they would double the
// term at each level.

namespace viva {

// Whether an operand is too large to be written out more than once.
bool IsTooLargeToRepeat(const TermPtr& operand);

// The same function, in which such operands are computed once.
Binding SharingOperands(Binding bind);

}  // namespace viva
