#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>

#include "model/settings.h"
#include "viva/value.h"

namespace viva {

// A face in a frame. Places are fractions of the upright frame, and may lie past its edges.
struct Face {
  double score = 0;
  Box box;
  Landmarks landmarks{};
};

// The part of the box that is in the frame.
inline Box Clipped(const Box& box) {
  const auto clip = [](double place) { return std::clamp(place, 0.0, 1.0); };
  return {clip(box.x1), clip(box.y1), clip(box.x2), clip(box.y2)};
}

// Which of `faces` the box means: the one that it overlaps most, unless that is too little. Boxes
// from another detector, or drawn by hand, are close enough.
std::optional<std::size_t> FaceAt(const Box& box, std::span<const Box> faces);

}  // namespace viva
