#pragma once

#include "plan/plan.h"

namespace viva {

// Computes no column and reads no field that nothing needs, which spares a subquery's models too.
// It also settles which sides and lookups are used, and in which order.
void Prune(QueryPlan& plan);

}  // namespace viva
