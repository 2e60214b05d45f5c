#include "vision/tracking/boundary.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

namespace viva {
namespace {

// 1 to the right, -1 to the left, and 0 on the line. No box passes the frame's edge, so to reach a
// line that lies along it is to be beyond.
int SideOfLine(Point point, Point a, Point b) {
  const auto is_edge = [](double one, double other) {
    return one == other && (one == 0 || one == 1);
  };
  double distance = SignedDistance(point, a, b);
  if (std::abs(distance) <= kOnOutline) {
    if (!is_edge(a.x, b.x) && !is_edge(a.y, b.y)) return 0;
    distance = -SignedDistance({0.5, 0.5}, a, b);
  }
  return distance > 0 ? 1 : -1;
}

bool PassesBetweenEnds(Point from, Point to, Point a, Point b) {
  const auto [least, most] =
      std::minmax({SignedDistance(a, from, to), SignedDistance(b, from, to)});
  return least <= kOnOutline && most >= -kOnOutline;
}

// The share of the way from one point to the other at which the infinite line lies.
double ShareToLine(Point from, Point to, Point a, Point b) {
  const double before = std::abs(SignedDistance(from, a, b));
  return before == 0 ? 0 : before / (before + std::abs(SignedDistance(to, a, b)));
}

// The direction of a crossing on the screen, whichever end of the line comes first.
std::string_view DirectionOver(const TrackBoundary& line, bool to_right) {
  const double across = line.aspect * (line.shape[1].x - line.shape[0].x);
  const double down = line.shape[1].y - line.shape[0].y;
  if (std::abs(across) + kOnOutline >= std::abs(down))
    return to_right == (across > 0) ? "down" : "up";
  return to_right == (down > 0) ? "left" : "right";
}

bool IsClearOfLine(const TrackBoundary& line, const Box& box) {
  const Point a = line.shape[0];
  const Point b = line.shape[1];
  const double thickness =
      (std::abs(b.y - a.y) * (box.x2 - box.x1) + std::abs(b.x - a.x) * (box.y2 - box.y1)) /
      std::hypot(b.x - a.x, b.y - a.y);
  return std::abs(SignedDistance(PointOf(box, line.anchor), a, b)) >= line.margin * thickness;
}

// Requires a box outside the zone.
bool IsClearOfZone(const TrackBoundary& zone, const Box& box) {
  Shape on_screen = zone.shape;
  for (Point& corner : on_screen) corner.x *= zone.aspect;
  const Point at = PointOf(box, zone.anchor);
  return DistanceToOutline({zone.aspect * at.x, at.y}, on_screen) >=
         zone.margin * std::sqrt(zone.aspect * Area(box));
}

}  // namespace

Box BoxBetween(const Box& from, const Box& to, double share) {
  return {std::lerp(from.x1, to.x1, share), std::lerp(from.y1, to.y1, share),
          std::lerp(from.x2, to.x2, share), std::lerp(from.y2, to.y2, share)};
}

std::vector<double> TrackBoundary::Meetings(const Box& from, const Box& to) const {
  const Point start = PointOf(from, anchor);
  const Point end = PointOf(to, anchor);
  std::vector<double> shares;
  for (std::size_t i = 0; i < (is_line() ? 1 : shape.size()); ++i) {
    const Point a = shape[i];
    const Point b = shape[(i + 1) % shape.size()];
    if (a.x == b.x && a.y == b.y) continue;
    if ((SignedDistance(start, a, b) > 0) != (SignedDistance(end, a, b) > 0) &&
        PassesBetweenEnds(start, end, a, b))
      shares.push_back(ShareToLine(start, end, a, b));
  }
  std::ranges::sort(shares);
  return shares;
}

PathEvents<LineCrossing> TrackBoundary::Crossings(std::span<const TimedBox> path, double from,
                                                  double until) const {
  const Point a = shape[0];
  const Point b = shape[1];
  PathEvents<LineCrossing> found;
  std::optional<Point> last;  // The latest point that was not on the line.
  bool was_clear = false;
  // Since the track was last clear: its moves over the line to the right less those back, and the
  // time of the latest if that is a wanted one.
  int net = 0;
  std::optional<double> passed;
  for (std::size_t i = 0; i < path.size(); ++i) {
    const Point at = PointOf(path[i].box, anchor);
    const int side = SideOfLine(at, a, b);
    if (side == 0) continue;
    if (last && SideOfLine(*last, a, b) != side && PassesBetweenEnds(*last, at, a, b)) {
      net += side;
      // A sighting on the line has not crossed it yet.
      constexpr double kLeastShare = 1e-3;
      const double share = ShareToLine(PointOf(path[i - 1].box, anchor), at, a, b);
      const double time = std::lerp(path[i - 1].time, path[i].time, std::max(share, kLeastShare));
      passed = time >= from && time < until ? std::optional(time) : std::nullopt;
    }
    last = at;
    if (!IsClearOfLine(*this, path[i].box)) continue;
    found.needs_earlier |= passed && !was_clear;
    if (passed && net != 0) found.events.push_back({*passed, DirectionOver(*this, net > 0)});
    was_clear = true;
    net = 0;
    passed.reset();
  }
  found.needs_later = passed.has_value();
  found.needs_earlier |= passed && !was_clear;
  if (passed && was_clear && net != 0)
    found.events.push_back({*passed, DirectionOver(*this, net > 0)});
  return found;
}

PathEvents<ZoneStay> TrackBoundary::Stays(std::span<const TimedBox> path, double path_end,
                                          double from, double until) const {
  PathEvents<ZoneStay> found;
  std::optional<bool> is_visiting;  // None until the track has been inside or clear.
  for (std::size_t i = 0; i < path.size(); ++i) {
    const std::size_t next = std::min(i + 1, path.size() - 1);
    const Box& start = path[i].box;
    const Box& end = path[next].box;
    const double end_time = next == i ? path_end : path[next].time;
    if (!Holds(start) && IsClearOfZone(*this, start)) is_visiting = false;
    std::vector<double> cuts = Meetings(start, end);
    cuts.push_back(1);
    double cut_before = 0;
    for (const double cut : cuts) {
      const double begin = std::exchange(cut_before, cut);
      if (cut - begin <= kOnOutline) continue;
      const double middle = std::midpoint(begin, cut);
      if (const Box box = BoxBetween(start, end, middle); !Holds(box)) {
        if (IsClearOfZone(*this, box)) is_visiting = false;
        continue;
      }
      const bool takes_start =
          Holds(start) == Holds(end) ? Holds(start) || middle < 0.5 : Holds(start);
      const ZoneStay stay{.from = std::lerp(path[i].time, end_time, begin),
                          .until = std::lerp(path[i].time, end_time, cut),
                          .enters = !is_visiting.value_or(false),
                          .sighting = takes_start ? i : next,
                          .is_seen_inside = Holds(takes_start ? start : end)};
      if (stay.from >= from && stay.from < until) {
        found.needs_earlier |= !is_visiting.has_value();
        found.events.push_back(stay);
      }
      is_visiting = true;
    }
  }
  return found;
}

}  // namespace viva
