#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "core/duplicate_boxes.h"
#include "core/shapes.h"
#include "vision/tracking/camera.h"
#include "vision/tracking/colours.h"
#include "vision/tracking/tracker.h"

namespace viva {

// A detection that may join a track.
struct BoxSighting {
  Point centre() const { return PointOf(box, {0.5, 0.5}); }
  double width() const { return box.x2 - box.x1; }
  double height() const { return box.y2 - box.y1; }
  double size() const { return std::sqrt(width() * height()); }

  std::size_t look = 0;
  std::size_t detection = 0;
  double time = 0;
  Box box;  // In the scene; see CameraView.
  const Detection* found = nullptr;
  LabelKind kind{""};
  bool is_confident = false;
  // Whether the frame's edge may hide some of the thing's width, or of its height.
  bool is_clipped_x = false;
  bool is_clipped_y = false;
  double overlap = 0;  // The largest share of the box that a confident one covers.
  // The share of the box that better ones of its kind cover, which may be all that it shows.
  double explained = 0;
  double evidence = 0;  // The log-likelihood that it is of a thing, and no mistake.
  std::optional<StripeColours> colours{};
  std::span<const float> embedding{};
  bool embedding_decides = false;
};

// Sightings of one thing, in order of time, and never none.
using SightingChain = std::vector<const BoxSighting*>;

// What every step of linking reads.
struct TrackingScene {
  TrackSettings settings;
  std::vector<CameraView> views;  // By look.
};

// Whether a detector might give one thing both labels.
bool AreAlike(const BoxSighting& a, const BoxSighting& b);

// Whether one box could be of a part of the other's thing. A far smaller one is of a thing further
// off.
bool MayShareThing(const BoxSighting& a, const BoxSighting& b);

// The share of `part` that lies within `whole`.
inline double ShareWithin(const Box& part, const Box& whole) {
  return Area(Intersection(part, whole)) / Area(part);
}

// By look. It leaves out a box that repeats a better one, and a weak one that is a part of one.
std::vector<BoxSighting> SightingsIn(std::span<const FrameLook> looks, const TrackingScene& scene);

}  // namespace viva
