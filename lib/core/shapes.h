#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "viva/box.h"

// Plane geometry, in fractions of a frame.

namespace viva {

struct Point {
  double x = 0;
  double y = 0;
};

// Two points are a line between them, and more are a polygon.
using Shape = std::vector<Point>;

// A point within this distance of a line or an outline lies on it.
inline constexpr double kOnOutline = 1e-9;

// Boxes often poke out of the frame. A corner that lies a whole frame out is in pixels.
inline bool IsFraction(double place) { return place >= -1 && place <= 2; }

// The box between two opposite corners, whichever was given first.
inline Box Ordered(const Box& box) {
  return {std::min(box.x1, box.x2), std::min(box.y1, box.y2), std::max(box.x1, box.x2),
          std::max(box.y1, box.y2)};
}

inline double Area(const Box& box) {
  return std::max(0.0, box.x2 - box.x1) * std::max(0.0, box.y2 - box.y1);
}

// Its Area is 0 if the two do not overlap.
inline Box Intersection(const Box& a, const Box& b) {
  return {std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)};
}

// Intersection over union.
double Iou(const Box& a, const Box& b);

// The point of the box at `anchor`, which is in fractions of the box.
inline Point PointOf(const Box& box, Point anchor) {
  return {std::lerp(box.x1, box.x2, anchor.x), std::lerp(box.y1, box.y2, anchor.y)};
}

// The distance from the infinite line through `a` and `b`, which must differ. It is positive to the
// right of someone who walks from a to b on the screen.
double SignedDistance(Point point, Point a, Point b);

double DistanceToOutline(Point point, std::span<const Point> polygon);

// The outline counts as inside.
bool IsInside(Point point, std::span<const Point> polygon);

}  // namespace viva
