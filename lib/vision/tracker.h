#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "core/tracking.h"
#include "viva/value.h"

namespace viva {

// Follows boxes from frame to frame by the method of ByteTrack (Zhang and others, 2022): it
// predicts where each track has moved, matches the confident boxes, and then gives the weak ones to
// the tracks that are left. It never reads a label.
class Tracker {
 public:
  explicit Tracker(const TrackSettings& settings) : settings_(settings) {}

  // The number of each detection's track. They count from 0 in the order of first sight, and a weak
  // box that joins no track gets one of its own. `time` must rise.
  std::vector<std::size_t> Advance(double time, std::span<const Detection> found);

 private:
  // A Kalman filter of one number that moves steadily. Noise is in proportion to `size`.
  struct Axis {
    Axis(double seen, double size);
    void Predict(double seconds, double size);
    void Observe(double seen, double size);

    double place;
    double speed = 0;
    double place_variance;
    double covariance = 0;
    double speed_variance;
  };

  struct Track {
    Track(std::size_t id, const Box& box, double time);
    void Predict(double seconds);
    void Observe(const Box& box, double time);
    Box expected() const;

    std::size_t number;
    std::array<Axis, 4> axes;  // The centre's x and y, the width and the height.
    double last_seen;
    bool is_confirmed = false;  // The track has been seen twice.
  };

  TrackSettings settings_;
  std::vector<Track> tracks_;
  std::size_t next_number_ = 0;
  double time_ = 0;
};

}  // namespace viva
