#pragma once

#include <string_view>

#include "core/bound_expr.h"

namespace viva {

// The scalar that stands for `track` until the planner replaces it with a temporal operator. Its
// arguments are the detections, and then the members of TrackSettings as constants.
inline constexpr std::string_view kTrack = "track";

struct TrackSettings {
  static TrackSettings Of(const BoundExpr& track) {
    const auto number = [&](std::size_t i) { return track.args[i]->constant.data().doubles[0]; };
    return {number(1), number(2), number(3)};
  }

  double confident = 0.5;  // The least score that starts a track.
  double max_gap = 1;      // The seconds that a track may go unseen.
  double min_iou = 0.1;    // The least overlap of a confident box with its track's predicted box.
};

}  // namespace viva
