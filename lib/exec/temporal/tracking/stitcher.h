#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "exec/temporal/tracking/block_store.h"
#include "vision/tracking/boundary.h"

namespace viva {

// A track of one block.
struct TrackPart {
  std::int64_t block = 0;  // Its key.
  std::int32_t track = 0;

  friend bool operator==(const TrackPart&, const TrackPart&) = default;
};

// Names a detection. It reads, in decimal, as the video, the frame and its place in the frame.
std::int64_t IdOfDetection(const CameraFrame& frame, std::size_t detection);

// Joins the tracks of neighbouring blocks, where they share a detection. Of a block that was
// passed, it keeps a few numbers for each track.
class TrackStitcher {
 public:
  // `within` tests which rows are wanted, and may be null. All must outlive the stitcher.
  TrackStitcher(const TrackJob& job, BlockStore& blocks, SubplanRunner* within)
      : job_(job), blocks_(blocks), within_(within) {}

  // The part that this one continues, or that continues it.
  absl::StatusOr<std::optional<TrackPart>> Earlier(TrackPart part);
  absl::StatusOr<std::optional<TrackPart>> Later(const TrackBlock& block, std::int32_t track);

  // Names the track's first detection. With `within`, a track is followed back through unwanted
  // rows for a limited time, and then counts as beginning there.
  absl::StatusOr<std::int64_t> IdOf(const TrackBlock& block, std::int32_t track);

  // Makes a stay enter if it is the first wanted one of its visit, or follows unwanted rows by
  // which the visit is interrupted for over `max_gap`. Visits can then be counted by their entries,
  // as a sample must. The stays are one track's, up to the block's end. Requires `within`.
  absl::Status CutVisits(const TrackBlock& block, std::span<ZoneStay> stays);

 private:
  struct Joint {
    std::int64_t first_id = 0;   // Of its first detection from the block's own frames on.
    bool starts_before = false;  // It has a detection in the margin before them.
    std::optional<TrackPart> earlier;
    std::optional<std::int64_t> id;  // Once known.
  };
  struct Joints {
    std::vector<Joint> tracks;
    double start = 0;  // As `elapsed` counts.
    bool is_stitched = false;
    std::optional<bool> is_wanted;
  };

  // Rows in order of time, and which of them `within` passes.
  struct TestedRows {
    std::int64_t block = -1;  // The key of the one that they end with.
    std::vector<CameraFrame> rows;
    std::vector<bool> are_wanted;
  };

  // Makes `tested_` hold the block's rows, and those before from the one on screen at `since`.
  absl::Status TestRows(const TrackBlock& block, double since);
  Joints& JointsOf(const TrackBlock& block);
  absl::Status Stitch(std::int64_t key);
  absl::StatusOr<bool> IsWanted(std::int64_t key);

  const TrackJob& job_;
  BlockStore& blocks_;
  SubplanRunner* const within_;
  std::map<std::int64_t, Joints> joints_;  // By key.
  TestedRows tested_;
};

}  // namespace viva
