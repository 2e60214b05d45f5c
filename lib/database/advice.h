#pragma once

#include "database/engine.h"
#include "exec/operator.h"
#include "plan/plan.h"

namespace viva {

// Has the context log advice if the plan should take over ten minutes: before its first call or,
// where a cost is not yet known then, a few seconds in. All three must outlive the run.
void AdviseIfLong(const QueryPlan& plan, QueryContext& context, const Session& session);

}  // namespace viva
