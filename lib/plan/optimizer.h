#pragma once

#include "plan/plan.h"

namespace viva {

// Rewrites that save work and never change the answer.
void Optimize(QueryPlan& plan);

}  // namespace viva
