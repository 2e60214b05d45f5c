#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "exec/operator.h"

namespace viva {

// Takes the rows a batch at a time. None is empty, or over twice kBatchRows.
using Sink = absl::FunctionRef<absl::Status(Batch rows)>;

// Runs the plan to its end. Whether it succeeds or not, the results that it computed are committed.
absl::Status Execute(const QueryPlan& plan, QueryContext& context, Sink sink);

// The parts of that. The first runs `body`, and ends as Execute does.
absl::Status Executing(QueryContext& context, absl::FunctionRef<absl::Status()> body);
// Gives the context new tables.
absl::Status HoldSides(const QueryPlan& plan, QueryContext& context);
absl::Status Drain(const Plan& plan, QueryContext& context, Sink sink);

}  // namespace viva
