#pragma once

#include <array>

#include "core/shapes.h"
#include "vision/tracking/sightings.h"

namespace viva {

// A Kalman filter of one number that changes steadily.
struct SteadyAxis {
  // `drift` is the variance that the speed gains in a second.
  void Predict(double seconds, double drift);
  void Observe(double seen, double variance);

  double place = 0;
  double speed = 0;
  double place_variance = 0;
  double covariance = 0;
  double speed_variance = 0;
};

// Where a thing is and how it moves, from its sightings so far. They may come in either order of
// time, and the velocity is then that of the video played in that order.
class BoxMotion {
 public:
  explicit BoxMotion(const BoxSighting& first);
  void Add(const BoxSighting& next, double seconds);

  // It is near 0 until the sightings show otherwise.
  Point velocity() const;
  double size() const;
  Box Expected(double seconds) const;

  // How unlikely it is that `later`, which was filtered backwards, is this thing after `seconds`.
  // It is a negative log-likelihood, and about 0 for a good match between neighbouring frames.
  double CostOfReaching(const BoxMotion& later, double seconds) const;

 private:
  // A filter of the logarithm of a width or a height.
  struct Extent {
    double log = 0;
    double variance = 0;
  };

  double SpeedDrift() const;
  double ExtentDrift(double seconds) const;

  std::array<SteadyAxis, 2> axes_;
  std::array<Extent, 2> extents_;
};

}  // namespace viva
