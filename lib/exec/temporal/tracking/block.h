#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "exec/temporal/tracking/camera_frames.h"
#include "exec/temporal/tracking/observer.h"

namespace viva {

// Two blocks compute a time at their border apart, and must agree on whose it is.
inline constexpr double kBlockBorderSlack = 1e-6;

struct ObservedFrame : CameraFrame {
  ObservationPtr seen;
};

// One detection of a track.
struct BlockStep {
  std::uint32_t look = 0;
  std::uint32_t detection = 0;
  Box box;  // Smoothed.
};
using BlockTrack = std::vector<BlockStep>;

// The rows of a video in a fixed span of time, and the tracks that were linked in them and in a
// margin around them. Nothing else plays a part, so they are the same in every query.
struct TrackBlock {
  static constexpr double kSeconds = 20;
  static constexpr std::int32_t kNoTrack = -1;

  // Blocks are numbered from the start of their video.
  static double NumberAt(double time) { return std::floor(time / kSeconds); }

  std::int64_t key() const { return first_row.handle(); }
  const Video& video() const { return *first_row.video; }
  bool IsBefore(const CameraFrame& frame) const { return frame.elapsed < first_row.elapsed; }
  bool Owns(const CameraFrame& frame) const {
    return frame.video == first_row.video && frame.number >= first_row.number &&
           frame.number < end_frame;
  }
  // The frame's place in `looks`, if it is there.
  std::optional<std::size_t> Find(const CameraFrame& frame) const;

  CameraFrame first_row;
  std::int64_t end_frame = 0;
  double until = 0;  // When the next block's time starts, on the scale of `elapsed`.
  std::vector<CameraFrame> rows;

  // In order of time: the rows, the margins, and any frames between that the tracker asked for.
  std::vector<ObservedFrame> looks;
  // The first `real_tracks` are things. The rest are of weak boxes alone, and serve only to carry
  // an id through the block, as for a parked car whose score sags for a while.
  std::vector<BlockTrack> tracks;
  std::int32_t real_tracks = 0;
  std::vector<std::vector<std::int32_t>> track_of;  // By look and by detection.
};
using BlockPtr = std::shared_ptr<const TrackBlock>;

inline std::optional<std::size_t> TrackBlock::Find(const CameraFrame& frame) const {
  for (auto look = std::ranges::lower_bound(looks, frame.elapsed, {}, &CameraFrame::elapsed);
       look != looks.end() && look->elapsed == frame.elapsed; ++look) {
    if (look->handle() == frame.handle()) return look - looks.begin();
  }
  return std::nullopt;
}

}  // namespace viva
