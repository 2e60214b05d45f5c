#pragma once

#include <algorithm>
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

inline double Area(const Box& box) {
  return std::max(0.0, box.x2 - box.x1) * std::max(0.0, box.y2 - box.y1);
}

// Intersection over union.
double Iou(const Box& a, const Box& b);

// The point so far across and down the box, in fractions of it.
inline Point PointOf(const Box& box, Point anchor) {
  return {box.x1 + anchor.x * (box.x2 - box.x1), box.y1 + anchor.y * (box.y2 - box.y1)};
}

// From the endless line through `a` and `b`, which must differ. It is positive to the right of
// someone who walks from a to b on the screen.
double SignedDistance(Point point, Point a, Point b);

// To the nearest point of the polygon's outline.
double DistanceToOutline(Point point, std::span<const Point> polygon);

// The outline counts as inside.
bool IsInside(Point point, std::span<const Point> polygon);

}  // namespace viva
