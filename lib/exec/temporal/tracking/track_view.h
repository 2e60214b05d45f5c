#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "exec/temporal/tracking/block_store.h"
#include "vision/tracking/boundary.h"

namespace viva {

struct TrackSighting : ObservedFrame {
  const Detection& detection() const { return seen->found[place]; }
  bool is_weak() const { return seen->IsWeak(place); }

  std::size_t place = 0;  // Among the frame's detections.
  Box box;                // Smoothed.
};

// A track as one block sees it, with the margins.
struct TrackView {
  TrackView(BlockPtr of, std::int32_t number);

  // With times as `elapsed` counts.
  std::vector<TimedBox> Path() const;
  std::string Label() const;
  const TrackSighting& Best() const;
  // The nearest frame before or after a time that was looked at. Null if there is none.
  const CameraFrame* LookBefore(double elapsed) const;
  const CameraFrame* LookAfter(double elapsed) const;

  BlockPtr block;
  std::int32_t track = 0;
  std::vector<TrackSighting> sightings;
  std::vector<CameraFrame> closer_looks;  // The frames that LookCloser has tried, in order.
};

// Adds sightings from frames between the block's looks, where a straight path could miss or invent
// an event: where a track steps over a zone, and where it starts or ends just short of a boundary.
// The frames do not reach the tracker, so that tracks are the same whatever the boundary.
absl::Status LookCloser(std::span<TrackView> views, const TrackJob& job, BlockStore& blocks);

// The job's line or zone, in the frames of a video.
TrackBoundary BoundaryIn(const Video& video, const TrackJob& job);

}  // namespace viva
