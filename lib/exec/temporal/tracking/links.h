#pragma once

#include <vector>

#include "core/tracking.h"
#include "exec/query_context.h"
#include "exec/temporal/tracking/block.h"

namespace viva {

// Either the tracks of a block's looks, or the looks after which one more is wanted first.
struct BlockLinks {
  std::vector<BlockTrack> tracks;
  std::int32_t real_tracks = 0;  // As in TrackBlock.
  Rows wanted;
};

// LinkTracks, through the cache of results. The key is a hash of all that it reads, so no entry is
// ever stale. `has_room[i]` says whether a frame can be added after look i.
absl::StatusOr<BlockLinks> LinkBlock(const TrackBlock& block, const std::vector<bool>& has_room,
                                     const TrackSettings& settings, const CameraFiles& files,
                                     QueryContext& context);

// For detections that have ids already. An id that occurs once among several looks is a flicker's.
std::vector<BlockTrack> GroupByTrackId(const TrackBlock& block);

}  // namespace viva
