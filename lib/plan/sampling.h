#pragma once

#include "absl/status/status.h"
#include "plan/plan.h"
#include "viva/query.h"

namespace viva {

// Has scans search where that gives the same answer for fewer calls.
void PlanSearches(const Accuracy& accuracy, QueryPlan& plan);

// Makes the plan estimate, or select, as a WITH clause allows. Fails if no guarantee can be given
// for it. It comes after PlanSearches, and both come before ApplyHints.
absl::Status PlanSampling(const Accuracy& accuracy, QueryPlan& plan);

}  // namespace viva
