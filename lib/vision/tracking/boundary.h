#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "core/shapes.h"
#include "vision/tracking/ground.h"

// Where a path crosses a line, or stays in a zone. Between two sightings a thing moves straight.

namespace viva {

// What begins in a span of time, as far as a part of a path tells. Hysteresis can make that depend
// on sightings outside the part, if the thing lingers at the boundary.
template <typename Event>
struct PathEvents {
  std::vector<Event> events;
  bool needs_earlier = false;
  bool needs_later = false;
};

struct LineCrossing {
  double time = 0;
  std::string_view direction;
};

// A part of one step of the path that lies in the zone.
struct ZoneStay {
  double from = 0;
  double until = 0;
  bool enters = false;       // A visit begins with it.
  std::size_t sighting = 0;  // An end of the step: one in the zone, or else the nearer.
  bool is_seen_inside = false;
};

struct TrackBoundary {
  // The times lie from `from` up to `until`. A track has crossed once it is clear of the line on
  // the other side, or ends there.
  PathEvents<LineCrossing> Crossings(std::span<const TimedBox> path, double from,
                                     double until) const;
  // A visit lasts until the track is clear of the zone. The last sighting lasts until `path_end`.
  PathEvents<ZoneStay> Stays(std::span<const TimedBox> path, double path_end, double from,
                             double until) const;

  bool is_line() const { return shape.size() == 2; }
  bool Holds(const Box& box) const { return !is_line() && IsInside(PointOf(box, anchor), shape); }
  // The shares of the way from one box to the other at which the anchor meets the line or the
  // zone's outline, in order.
  std::vector<double> Meetings(const Box& from, const Box& to) const;

  Shape shape;
  Point anchor;
  double margin = 0;  // How far away a box is clear, in its own sizes.
  double aspect = 1;  // The frame's width over its height.
};

// The box at a share of the way between two. Outside 0 to 1 it is extrapolated.
Box BoxBetween(const Box& from, const Box& to, double share);

}  // namespace viva
