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

// The rest are about the step of a plan that reads a video table.

absl::StatusOr<const Table*> TableToSample(const QueryPlan& plan);

// Whether every hint that may decide a row of the plan acts on that step's conditions.
bool ConditionsShowAllHints(const QueryPlan& plan);

// Those that it cannot reject for free.
absl::StatusOr<FrameList> FramesInDoubt(const QueryPlan& plan, QueryContext& context);

struct Trial {
  enum Slot : std::uint8_t { kVideo, kFrameNumber, kTime, kFrame, kMatches };

  std::vector<Field> columns;
  std::vector<Batch> rows;
};

// A row for each frame, with the columns of Trial::Slot.
absl::StatusOr<Trial> TryConditions(const QueryPlan& plan, FrameList frames, QueryContext& context);

// The same for so many of the frames in doubt, and after those columns, what the step computes for
// the frames that match.
absl::StatusOr<Trial> TryOnSample(const QueryPlan& plan, std::int64_t count, QueryContext& context);

}  // namespace viva
