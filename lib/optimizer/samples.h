#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "exec/execute.h"
#include "exec/operator.h"
#include "plan/plan.h"

// Running an Evaluate node on some of a table's frames, apart from any query.

namespace viva {

using FrameList = std::vector<std::int64_t>;  // Handles, in the order of a scan.

// Runs the node over the table's stored columns, on all its rows or on `only` those.
absl::Status RunOver(const Table& table, node::Evaluate evaluate, std::optional<FrameList> only,
                     QueryContext& context, Sink sink);

// A stratified sample: one frame from each of `count` equal ranges, or all if there are no more.
// The same frames always give the same sample.
FrameList SpreadSample(const FrameList& frames, std::int64_t count);

// The functions below are about a plan's first Evaluate node that reads a video table.

absl::StatusOr<const Table*> TableToSample(const QueryPlan& plan);

// Whether every hint that may decide a row of the plan acts on that node's conditions.
bool ConditionsShowAllHints(const QueryPlan& plan);

// The frames that the node cannot reject without a call.
absl::StatusOr<FrameList> FramesInDoubt(const QueryPlan& plan, QueryContext& context);

struct Trial {
  enum Slot : std::uint8_t { kVideo, kFrameNumber, kTime, kFrame, kMatches };

  std::vector<Field> columns;
  std::vector<Batch> rows;
};

// Runs the node's conditions. Gives a row for each frame, with the columns of Trial::Slot.
absl::StatusOr<Trial> TryConditions(const QueryPlan& plan, FrameList frames, QueryContext& context);

// Like TryConditions on a sample of FramesInDoubt, with further columns for what the node computes
// for the frames that match.
absl::StatusOr<Trial> TryOnSample(const QueryPlan& plan, std::int64_t count, QueryContext& context);

}  // namespace viva
