#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "exec/temporal/tracking/block_store.h"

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

  // Whether `within` rejects the row before this one of the block.
  absl::StatusOr<bool> FollowsUnwanted(const TrackBlock& block, std::size_t row);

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

  Joints& JointsOf(const TrackBlock& block);
  absl::Status Stitch(std::int64_t key);
  absl::StatusOr<bool> IsWanted(std::int64_t key);

  const TrackJob& job_;
  BlockStore& blocks_;
  SubplanRunner* const within_;
  std::map<std::int64_t, Joints> joints_;  // By key.
};

}  // namespace viva
