#include "core/shapes.h"

#include <cmath>
#include <limits>

namespace viva {

double Iou(const Box& a, const Box& b) {
  const double common = Area(Intersection(a, b));
  return common > 0 ? common / (Area(a) + Area(b) - common) : 0;
}

double SignedDistance(Point point, Point a, Point b) {
  return ((b.x - a.x) * (point.y - a.y) - (b.y - a.y) * (point.x - a.x)) /
         std::hypot(b.x - a.x, b.y - a.y);
}

double DistanceToOutline(Point point, std::span<const Point> polygon) {
  double least = std::numeric_limits<double>::infinity();
  Point a = polygon.back();
  for (const Point b : polygon) {
    const Point edge{b.x - a.x, b.y - a.y};
    const double squared = edge.x * edge.x + edge.y * edge.y;
    const double along = (point.x - a.x) * edge.x + (point.y - a.y) * edge.y;
    const double share = squared > 0 ? std::clamp(along / squared, 0.0, 1.0) : 0;
    least =
        std::min(least, std::hypot(a.x + share * edge.x - point.x, a.y + share * edge.y - point.y));
    a = b;
  }
  return least;
}

bool IsInside(Point point, std::span<const Point> polygon) {
  // Ray casting: from a point inside, a ray to the right crosses an odd number of edges.
  bool inside = false;
  Point a = polygon.back();
  for (const Point b : polygon) {
    inside ^= (a.y > point.y) != (b.y > point.y) &&
              point.x < a.x + (b.x - a.x) * (point.y - a.y) / (b.y - a.y);
    a = b;
  }
  // A box that the frame cuts off stands exactly on its edge, where zones often end.
  return inside || DistanceToOutline(point, polygon) <= kOnOutline;
}

}  // namespace viva
