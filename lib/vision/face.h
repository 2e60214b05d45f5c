#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>

#include "core/shapes.h"
#include "model/preprocess.h"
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
inline std::optional<std::size_t> FaceAt(const Box& box, std::span<const Box> faces) {
  constexpr double kMinOverlap = 0.3;
  const auto overlap = [&](const Box& face) { return Iou(box, face); };
  const auto best = std::ranges::max_element(faces, {}, overlap);
  if (best == faces.end() || overlap(*best) < kMinOverlap) return std::nullopt;
  return best - faces.begin();
}

}  // namespace viva
