#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "model/package.h"
#include "vision/face.h"

namespace viva {

// A loaded package for face detection, whose graph is a YuNet. Thread-safe.
class FaceDetector {
 public:
  static absl::StatusOr<std::unique_ptr<FaceDetector>> Load(const ModelPackage& package);

  virtual ~FaceDetector() = default;

  // The faces down to the package's floor, best first.
  virtual absl::StatusOr<std::vector<Face>> Find(const Frame& frame) const = 0;
  // The same, but also those that are too small to be seen once the frame is shrunk to the
  // package's size. Its cost grows with the frame's area.
  virtual absl::StatusOr<std::vector<Face>> FindAtEveryScale(const Frame& frame) const = 0;
};

}  // namespace viva
