#pragma once

#include <array>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "core/tracking.h"

// Measures how far things move on flat ground that a fixed camera sees.

namespace viva {

// Where a thing was at some second.
struct TimedBox {
  double time = 0;
  Box box;
};

struct GroundTravel {
  double metres = 0;
  std::optional<double> speed;  // In metres a second. None if no time passed.
};

// The projective map from the picture to the ground.
class GroundPlane {
 public:
  // Requires four points of each kind. Fails if no camera can see the one as the other.
  static absl::StatusOr<GroundPlane> Of(const GroundPoints& points);

  // None on or beyond the horizon.
  std::optional<Point> Place(Point in_picture) const;

  // How far the boxes' `anchor` went, without their jitter. None if it was never on the ground.
  std::optional<GroundTravel> Measure(std::span<const TimedBox> path, Point anchor) const;

 private:
  GroundPoints points_;
  // Scale barycentric coordinates in the picture's first three points to those on the ground.
  std::array<double, 3> weights_{};
};

}  // namespace viva
