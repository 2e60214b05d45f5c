#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "vision/face.h"
#include "vision/yunet.h"

namespace viva {

struct FaceDetectorSettings {
  int max_long_side = 0;   // A larger frame is shrunk to it.
  double max_overlap = 0;  // Faces with a larger intersection over union are one face.
};

// Finds faces with a YuNet. Thread-safe.
struct FaceDetector {
  // The faces down to the package's floor, best first.
  absl::StatusOr<std::vector<Face>> Find(const Frame& frame) const;
  // Also finds the faces that are too small to be seen once the frame is shrunk to the package's
  // size. The cost grows with the frame's area.
  absl::StatusOr<std::vector<Face>> FindAtEveryScale(const Frame& frame) const;

  YuNet network;
  FaceDetectorSettings settings;
};

}  // namespace viva
