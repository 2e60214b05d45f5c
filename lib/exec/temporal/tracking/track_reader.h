#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/column_builder.h"
#include "exec/temporal/tracking/stitcher.h"

namespace viva {

// The temporal operator behind `track`, `tracks`, `crossings` and `visits`. It gives the output of
// a TrackJob for any rows, from the blocks that hold them.
class TrackReader {
 public:
  // The job, the subplan and the context must outlive the reader.
  TrackReader(const TrackJob& job, const std::shared_ptr<FrameRows>& rows, SubplanRunner& subplan,
              QueryContext& context);

  // A value for each of the rows, which must be distinct and in the order of a scan.
  absl::StatusOr<Column> Read(std::span<const std::int64_t> frames);

 private:
  absl::StatusOr<Value> TrackedDetectionsAt(const TrackBlock& block, std::size_t row);
  absl::Status Append(std::span<const std::int64_t> keys, std::span<const Rows> rows,
                      ColumnBuilder& values);

  const TrackJob& job_;
  QueryContext unmetered_;
  std::unique_ptr<SubplanRunner> within_;
  BlockStore blocks_;
  TrackStitcher stitcher_;
};

}  // namespace viva
