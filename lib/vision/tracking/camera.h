#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/shapes.h"
#include "vision/tracking/tracker.h"

namespace viva {

// Where the camera pointed at one look. Things are followed in the scene, whose unit is the frame's
// height, and in which what stands still keeps its place while the camera pans.
struct CameraView {
  Box ToScene(const Box& box) const {
    return {box.x1 * aspect + corner.x, box.y1 + corner.y, box.x2 * aspect + corner.x,
            box.y2 + corner.y};
  }
  Box ToFrame(const Box& box) const {
    return {(box.x1 - corner.x) / aspect, box.y1 - corner.y, (box.x2 - corner.x) / aspect,
            box.y2 - corner.y};
  }

  double time = 0;
  double aspect = 1;
  Point corner;          // The frame's top left, in the scene.
  std::size_t shot = 0;  // It rises at each cut.
};

// One for each look, from their thumbnails. Without those, the camera is taken to stand still.
std::vector<CameraView> FollowCamera(std::span<const FrameLook> looks);

}  // namespace viva
