#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/mutex.h"
#include "export/tracks/tracked_rows.h"
#include "vision/drawing/overlay.h"
#include "viva/footage.h"

namespace viva {

// Says what to draw over any frame, to show the things of a result's rows. Immutable.
class TrackOverlays {
 public:
  explicit TrackOverlays(TrackedRows tracked);

  const TrackedRows& tracked() const { return tracked_; }

  // For a clip's frame that is on screen from one time until another: all things with their latest
  // trails, and how many rows have begun by its end.
  Overlay During(const Video& video, double from, double until) const;
  // For a picture of one row: its thing alone, with its whole trail.
  Overlay OfRow(std::size_t row, const Video& video, double time) const;
  // The lines and zones of the calls that have rows in the video.
  std::vector<Overlay::Boundary> BoundariesIn(const Video& video) const;

 private:
  // A video's place in the order of recording, and a time in it.
  using Instant = std::pair<std::size_t, double>;

  // When the rows of one call begin and end, in order.
  struct Tally {
    std::vector<Instant> starts;
    std::vector<Instant> ends;
    std::map<std::string, std::vector<Instant>> by_direction;
  };

  struct InVideo {
    std::size_t order = 0;
    std::vector<std::size_t> calls;
    std::vector<std::pair<const TrackedRows::Thing*, const VideoPath*>> paths;
  };

  Overlay::Boundary BoundaryOf(std::size_t call) const;
  void AddCounts(std::size_t call, Instant now, std::vector<Overlay::Count>& counts) const;

  const TrackedRows tracked_;
  absl::flat_hash_map<std::int64_t, InVideo> videos_;  // By id.
  std::vector<Tally> tallies_;                         // By call.
};

// Lets the many clips of one export find the result's tracks once. Thread-safe.
class internal::TrackOverlayCache {
 public:
  absl::StatusOr<std::shared_ptr<const TrackOverlays>> Get(const Result& result,
                                                           const ResultData& data,
                                                           const RunOptions& options);

 private:
  Mutex mutex_;
  std::shared_ptr<const TrackOverlays> overlays_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
