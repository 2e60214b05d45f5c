#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "exec/operator.h"

namespace viva {

// Receives the rows a batch at a time. No batch is empty, or has over twice kBatchRows.
using Sink = absl::FunctionRef<absl::Status(Batch rows)>;

// A sink that collects the batches.
inline auto AppendTo(std::vector<Batch>& batches) {
  return [&batches](Batch batch) {
    batches.push_back(std::move(batch));
    return absl::OkStatus();
  };
}

// Runs the plan to its end. Whether it succeeds or not, the results that it computed are committed.
absl::Status Execute(const QueryPlan& plan, QueryContext& context, Sink sink);

// The parts of Execute. Executing runs `body`, and then settles the budget and commits the results.
absl::Status Executing(QueryContext& context, absl::FunctionRef<absl::Status()> body);
// Runs the plan's build sides, and replaces the context's join tables with theirs.
absl::Status BuildJoinTables(const QueryPlan& plan, QueryContext& context);
absl::Status Drain(const Plan& plan, QueryContext& context, Sink sink);

}  // namespace viva
