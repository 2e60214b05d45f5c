#pragma once

#include "exec/operator.h"
#include "plan/plan.h"
#include "viva/options.h"

namespace viva {

// Has the context log advice if the plan should take over ten minutes: before its first call or,
// where a cost is not yet known then, a few seconds in. The arguments must outlive the run.
void AdviseIfLong(const QueryPlan& plan, QueryContext& context, const DatabaseOptions& options);

}  // namespace viva
