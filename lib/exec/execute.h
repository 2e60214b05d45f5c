#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "exec/operator.h"

namespace viva {

// Takes the rows a batch at a time. None is empty, or over twice kBatchRows.
using Sink = absl::FunctionRef<absl::Status(Batch rows)>;

// Runs the plan to its end. Whether it succeeds or not, the results that it computed are committed.
absl::Status Execute(const QueryPlan& plan, QueryContext& context, Sink sink);

// Runs some steps of a plan that is being executed.
absl::Status Drain(const Plan& plan, QueryContext& context, Sink sink);

}  // namespace viva
