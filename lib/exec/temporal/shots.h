#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "exec/temporal/neighbours.h"
#include "exec/temporal/shot_finder.h"

namespace viva {

// The temporal operator behind `shots`. It examines every frame that a row stands for, and goes on
// to the ends of the shots that it gives.
class ShotReader {
 public:
  // `subplan` gives a frame's signal. All arguments must outlive the reader.
  ShotReader(const node::TemporalOp& temporal_op, FrameRows& table, SubplanRunner& subplan,
             QueryContext& unmetered);

  // The list of shots of each row, video after video.
  absl::StatusOr<Column> Read(std::span<const WantedRows> videos);

 private:
  using Range = ShotFinder::Range;

  // The parts of `spans` in which the query may want a shot to begin.
  absl::StatusOr<std::vector<Range>> WhereShotsMayStart(std::int64_t video,
                                                        std::span<const Range> spans);
  // For each video, the whole shots that begin in, or are shown during, its `wanted` frames.
  absl::StatusOr<std::vector<std::vector<Range>>> Find(std::span<const WantedRows> videos,
                                                       std::span<const std::vector<Range>> wanted);
  std::vector<Range> KnownShots(const ShotFinder& finder, std::span<const Range> wanted) const;
  // A value of ShotType for each shot.
  absl::StatusOr<Column> Describe(std::span<const WantedRows> videos,
                                  std::span<const std::vector<Range>> shots);

  const node::TemporalOp& temporal_op_;
  SubplanRunner& subplan_;
  QueryContext& unmetered_;
  std::optional<SubplanRunner> starts_;
  std::map<std::int64_t, ShotFinder> finders_;  // By video.
};

}  // namespace viva
