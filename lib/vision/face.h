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

// Whether the edge of the picture leaves the eyes, the nose and the mouth in it. The detector may
// squeeze those of half a face into the picture, and then only its box shows the cut.
inline bool IsWhole(const Face& face) {
  constexpr double kLeastWidthShown = 0.9;
  const Box shown = Clipped(face.box);
  if (shown.x2 - shown.x1 < kLeastWidthShown * (face.box.x2 - face.box.x1)) return false;
  return std::ranges::all_of(face.landmarks, [](const auto& point) {
    return std::ranges::min(point) >= 0 && std::ranges::max(point) <= 1;
  });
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
