#pragma once

#include <functional>

#include "exec/operator.h"
#include "plan/plan.h"
#include "viva/options.h"

namespace viva {

// Plans the running query with a WITH clause, and fails if it cannot take that one.
using PlanWithAccuracy = std::function<absl::StatusOr<QueryPlan>(const Accuracy& accuracy)>;

// Has the context log advice if the plan should take over ten minutes: before its first call or,
// where a cost is not yet known then, a few seconds in. With `plan_with`, the advice also says what
// a WITH clause would cost. The other arguments must outlive the run.
void AdviseIfLong(const QueryPlan& plan, QueryContext& context, const DatabaseOptions& options,
                  PlanWithAccuracy plan_with);

}  // namespace viva
