#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "exec/operator.h"

namespace viva {

// Runs the plan to its end. Whether it succeeds or not, the results that it computed are committed.
absl::StatusOr<std::vector<Batch>> Execute(const Plan& plan, QueryContext& context);

}  // namespace viva
