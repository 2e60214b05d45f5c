#pragma once

#include "absl/status/status.h"
#include "plan/plan.h"

namespace viva {

// Makes a probe of each function that takes several rows: `track`, and similarity to a clip. It
// follows the planning of searches and sampling.
absl::Status PlanProbes(const Accuracy& accuracy, QueryPlan& plan);

}  // namespace viva
