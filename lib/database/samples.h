#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "exec/execute.h"
#include "exec/operator.h"
#include "plan/plan.h"

// Running a step on some of a table's frames, apart from any query.

namespace viva {

using FrameList = std::vector<std::int64_t>;  // Handles, in the order of a scan.

// Runs a step over the table's stored columns, on all its rows or on `only` those.
absl::Status RunOver(const Table& table, step::Evaluate evaluate, std::optional<FrameList> only,
                     QueryContext& context, Sink sink);

// One at random from each of `count` equal stretches, or all if there are no more. It is the same
// each time.
FrameList SpreadSample(const FrameList& frames, std::int64_t count);

// Tries the step of the plan that reads a video table, on so many of the rows that it cannot reject
// for free. Gives their video, frame_number, time and frame, whether they pass, and for those that
// do, what the step computes.
struct Trial {
  std::vector<Field> columns;
  std::vector<Batch> rows;
};
absl::StatusOr<Trial> TryOnSample(const QueryPlan& plan, std::int64_t count, QueryContext& context);

}  // namespace viva
