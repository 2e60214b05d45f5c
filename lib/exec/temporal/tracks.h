#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "core/tracking.h"
#include "exec/temporal/neighbours.h"

namespace viva {

// The temporal operator behind `track`. A video is tracked in fixed blocks, each of which starts a
// little early, so a row's tracks depend on neither the query nor the cache. A track that shares
// boxes with one of the block before continues it. A track's id names its first box, so earlier
// blocks are read only as far back as a wanted track goes.
class TrackReader {
 public:
  // `subplan` gives a frame's detections, and must outlive the reader.
  TrackReader(const TrackSettings& settings, SubplanRunner& subplan)
      : settings_(settings), subplan_(subplan) {}

  // The tracked detections of each row, video after video.
  absl::StatusOr<Column> Read(std::span<const WantedRows> videos);

 private:
  struct Block {
    std::size_t lead_in = 0;  // The row where tracking starts, before the block's own `begin`.
    std::size_t begin = 0;
    std::vector<std::vector<std::size_t>> tracks;  // By row from `lead_in`, and by detection.
    // By track: an id from its first box in the block's own rows, or else 0.
    std::vector<std::int64_t> ids;
    // The tracks of the lead-in whose ids may yet be earlier ones.
    std::set<std::size_t> unsettled;
    // Once stitched: for each such track, the one that it continues in the block before.
    std::optional<std::map<std::size_t, std::size_t>> earlier;
    std::optional<Column> detections;  // Freed once the scan has passed the block.
  };
  using Blocks = std::map<std::size_t, Block>;  // By their first own row.

  // Tracks the blocks that hold these rows, unless they are loaded, with one run of the subplan.
  absl::Status Load(std::span<const std::pair<const VideoClock*, std::size_t>> rows);
  absl::Status Follow(const VideoClock& clock, Block& block) const;
  absl::StatusOr<std::int64_t> IdOf(const VideoClock& clock, Block& block, std::size_t track);
  absl::Status Stitch(const VideoClock& clock, Block& block);

  const TrackSettings settings_;
  SubplanRunner& subplan_;
  std::map<std::int64_t, Blocks> videos_;
};

}  // namespace viva
