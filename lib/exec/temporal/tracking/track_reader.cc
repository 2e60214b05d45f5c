#include "exec/temporal/tracking/track_reader.h"

#include <algorithm>

#include "exec/temporal/tracking/row_events.h"
#include "plan/nodes.h"

namespace viva {
namespace {

// Blocks are made together until they have this many rows, which bounds the memory.
constexpr std::size_t kRowsTrackedTogether = 4096;

// Null if every row is wanted. `track` itself always goes back to where a track began.
std::unique_ptr<SubplanRunner> RunnerOfWithin(const TrackJob& job, FrameRows& rows,
                                              QueryContext& context) {
  if (!job.within || job.output == TrackJob::Output::kDetections) return nullptr;
  return std::make_unique<SubplanRunner>(Standalone({.outputs = {job.within}}, kFrameSlot), rows,
                                         context);
}

}  // namespace

TrackReader::TrackReader(const TrackJob& job, const std::shared_ptr<FrameRows>& rows,
                         SubplanRunner& subplan, QueryContext& context)
    : job_(job),
      unmetered_(context.Unmetered()),
      within_(
          RunnerOfWithin(job, *rows, job.within && job.within->has_call ? context : unmetered_)),
      blocks_(job, rows, subplan, context),
      stitcher_(job, blocks_, within_.get()) {}

absl::StatusOr<Column> TrackReader::Read(std::span<const std::int64_t> frames) {
  ColumnBuilder values(job_.type());
  std::vector<std::int64_t> keys;
  std::vector<Rows> rows;
  std::size_t rows_held = 0;
  for (auto frame = frames.begin(); frame != frames.end();) {
    ASSIGN_OR_RETURN(const CameraFrame first, blocks_.frames().At(*frame));
    ASSIGN_OR_RETURN(keys.emplace_back(), blocks_.KeyOf(first));
    ASSIGN_OR_RETURN(const TrackBlock outline, blocks_.Outline(keys.back()));
    Rows& wanted = rows.emplace_back();
    for (std::uint32_t row = 0; row < outline.rows.size() && frame != frames.end(); ++row) {
      if (outline.rows[row].handle() != *frame) continue;
      wanted.push_back(row);
      ++frame;
    }
    if (wanted.empty()) return QueryError("only the rows of a table can be tracked");
    rows_held += outline.rows.size();
    if (rows_held < kRowsTrackedTogether && frame != frames.end()) continue;
    RETURN_IF_ERROR(Append(std::exchange(keys, {}), std::exchange(rows, {}), values));
    rows_held = 0;
  }
  return std::move(values).Finish();
}

absl::Status TrackReader::Append(std::span<const std::int64_t> keys, std::span<const Rows> rows,
                                 ColumnBuilder& values) {
  ASSIGN_OR_RETURN(const std::vector<BlockPtr> blocks, blocks_.Get(keys));
  std::vector<RowElements> events;
  if (job_.output != TrackJob::Output::kDetections) {
    ASSIGN_OR_RETURN(events, RowEventsOf(blocks, rows, job_, blocks_, stitcher_));
  }
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    for (const std::uint32_t row : rows[i]) {
      ASSIGN_OR_RETURN(const Value value, events.empty() ? TrackedDetectionsAt(*blocks[i], row)
                                                         : Value(std::move(events[i][row])));
      values.Append(value);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Value> TrackReader::TrackedDetectionsAt(const TrackBlock& block, std::size_t row) {
  const std::size_t look = block.Find(block.rows[row]).value_or(0);
  const FrameObservation& seen = *block.looks[look].seen;
  if (!seen.shown) return Value();
  Value::List tracked;
  for (std::size_t i = 0; i < *seen.shown; ++i) {
    Detection one = seen.found[i];
    const std::int32_t track = block.track_of[look][i];
    ASSIGN_OR_RETURN(one.track_id, track == TrackBlock::kNoTrack || track >= block.real_tracks
                                       ? IdOfDetection(block.rows[row], i)
                                       : stitcher_.IdOf(block, track));
    tracked.emplace_back(std::move(one));
  }
  return tracked;
}

}  // namespace viva
