#include "vision/tracking/ground.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/status.h"

namespace viva {
namespace {

// A path is measured in straight legs. Each lasts this long and spans this share of the box at
// least, so that jitter is small beside it, and a thing that stands still has none.
constexpr double kShortestLegSeconds = 1;
constexpr double kShortestLegInBoxes = 0.25;
// A leg ends on a line that is fitted to the places this near in time.
constexpr double kLegFitSeconds = 0.75;

double TwiceSignedArea(Point a, Point b, Point c) {
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

std::array<double, 3> Barycentric(Point point, const Shape& corners) {
  const double whole = TwiceSignedArea(corners[0], corners[1], corners[2]);
  return {TwiceSignedArea(point, corners[1], corners[2]) / whole,
          TwiceSignedArea(corners[0], point, corners[2]) / whole,
          TwiceSignedArea(corners[0], corners[1], point) / whole};
}

bool HasThreeInLine(const Shape& four) {
  constexpr double kFlattest = 1e-4;  // A triangle's height over its longest side.
  for (std::size_t i = 0; i < four.size(); ++i) {
    const Point a = four[i];
    const Point b = four[(i + 1) % four.size()];
    const Point c = four[(i + 2) % four.size()];
    const double side =
        std::max({std::hypot(a.x - b.x, a.y - b.y), std::hypot(b.x - c.x, b.y - c.y),
                  std::hypot(c.x - a.x, c.y - a.y)});
    if (!(std::abs(TwiceSignedArea(a, b, c)) > kFlattest * side * side)) return true;
  }
  return false;
}

// The frame's edge cuts such a box off, so its anchor does not move with the thing.
bool TouchesFrameEdge(const Box& box) {
  constexpr double kNear = 0.005;
  return std::min(box.x1, box.y1) < kNear || std::max(box.x2, box.y2) > 1 - kNear;
}

struct GroundFix {
  double time = 0;
  Box box;
  Point in_picture;
  Point on_ground;
};

// The least-squares line through the fixes around number `i`, at its time.
Point FittedPlace(std::span<const GroundFix> fixes, std::size_t i, Point GroundFix::* place) {
  const double now = fixes[i].time;
  const std::span near(std::ranges::lower_bound(fixes, now - kLegFitSeconds, {}, &GroundFix::time),
                       std::ranges::upper_bound(fixes, now + kLegFitSeconds, {}, &GroundFix::time));
  if (near.size() < 3) return fixes[i].*place;
  const auto count = static_cast<double>(near.size());
  double mean = 0;
  for (const GroundFix& fix : near) mean += (fix.time - now) / count;
  double spread = 0;
  for (const GroundFix& fix : near) spread += std::pow(fix.time - now - mean, 2);
  Point fitted;
  for (const GroundFix& fix : near) {
    const double weight = 1 / count - mean * (fix.time - now - mean) / spread;
    fitted.x += weight * (fix.*place).x;
    fitted.y += weight * (fix.*place).y;
  }
  return fitted;
}

// The fixes at which legs start and end. Of a thing that stood still, only the first.
std::vector<std::size_t> LegEnds(std::span<const GroundFix> fixes) {
  std::vector<std::size_t> ends = {0};
  Point from = FittedPlace(fixes, 0, &GroundFix::in_picture);
  double tried = fixes[0].time;
  for (std::size_t i = 1; i < fixes.size(); ++i) {
    const bool is_last = i + 1 == fixes.size();
    if (!is_last && fixes[i].time - tried < kShortestLegSeconds) continue;
    tried = fixes[i].time;
    const Point to = FittedPlace(fixes, i, &GroundFix::in_picture);
    const Box& box = fixes[i].box;
    if (std::abs(to.x - from.x) > kShortestLegInBoxes * (box.x2 - box.x1) ||
        std::abs(to.y - from.y) > kShortestLegInBoxes * (box.y2 - box.y1)) {
      ends.push_back(i);
      from = to;
    } else if (is_last && ends.size() > 1) {
      ends.back() = i;
    }
  }
  return ends;
}

}  // namespace

absl::StatusOr<GroundPlane> GroundPlane::Of(const GroundPoints& points) {
  if (HasThreeInLine(points.picture))
    return QueryError("no three points of ground may lie on one line, and no two may be the same");
  if (HasThreeInLine(points.metres))
    return QueryError("no three points of metres may lie on one line, and no two may be the same");
  GroundPlane plane;
  plane.points_ = points;
  const std::array seen = Barycentric(points.picture[3], points.picture);
  const std::array placed = Barycentric(points.metres[3], points.metres);
  std::ranges::transform(placed, seen, plane.weights_.begin(), std::divides());
  if (std::ranges::min(plane.weights_) > 0) return plane;
  return QueryError("with these metres, a point of ground would lie beyond the horizon; ",
                    "give the four points in the same order in both");
}

std::optional<Point> GroundPlane::Place(Point in_picture) const {
  // The sum is 1 at the fourth point, and falls to 0 at the horizon as the distance grows.
  constexpr double kAtHorizon = 1e-3;
  const std::array shares = Barycentric(in_picture, points_.picture);
  Point place;
  double sum = 0;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const double weight = shares.at(i) * weights_.at(i);
    place = {place.x + weight * points_.metres[i].x, place.y + weight * points_.metres[i].y};
    sum += weight;
  }
  if (sum < kAtHorizon * std::min(1.0, std::ranges::min(weights_))) return std::nullopt;
  return Point{place.x / sum, place.y / sum};
}

std::optional<GroundTravel> GroundPlane::Measure(std::span<const TimedBox> path,
                                                 Point anchor) const {
  std::vector<GroundFix> fixes;
  for (const auto& [time, box] : path) {
    const Point at = PointOf(box, anchor);
    const std::optional<Point> place = Place(at);
    if (place && (fixes.empty() || time > fixes.back().time))
      fixes.push_back({time, box, at, *place});
  }
  if (fixes.empty()) return std::nullopt;
  const auto is_cut_off = [](const GroundFix& fix) { return TouchesFrameEdge(fix.box); };
  if (std::ssize(fixes) - std::ranges::count_if(fixes, is_cut_off) > 1)
    std::erase_if(fixes, is_cut_off);

  GroundTravel travel;
  std::optional<Point> from;
  for (const std::size_t end : LegEnds(fixes)) {
    const Point to = FittedPlace(fixes, end, &GroundFix::on_ground);
    if (from) travel.metres += std::hypot(to.x - from->x, to.y - from->y);
    from = to;
  }
  if (fixes.size() > 1) travel.speed = travel.metres / (fixes.back().time - fixes.front().time);
  return travel;
}

}  // namespace viva
