#pragma once

namespace viva {

// Corners in fractions of the upright frame; (0, 0) is the top left.
struct Box {
  double x1 = 0, y1 = 0, x2 = 1, y2 = 1;

  friend bool operator==(const Box&, const Box&) = default;
};

}  // namespace viva
