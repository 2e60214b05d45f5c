#pragma once

#include "absl/status/statusor.h"
#include "plan/bound_select.h"

namespace viva {

// Adds the steps that turn rows into groups or time windows, if the query has any. `select` then
// reads the new plan's columns, and its filter is what was HAVING.
absl::StatusOr<Plan> PlanGrouping(Plan rows, const Scope& scope, BoundSelect& select);

}  // namespace viva
