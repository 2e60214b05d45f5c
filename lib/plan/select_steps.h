#pragma once

#include "absl/status/statusor.h"
#include "plan/bound_select.h"
#include "plan/plan.h"
#include "plan/scope.h"

namespace viva {

// Adds the steps of all that follows FROM, to rows that have the scope's columns.
absl::StatusOr<Plan> PlanSelectSteps(Plan rows, const Scope& scope, BoundSelect select);

}  // namespace viva
