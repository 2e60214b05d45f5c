#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "model/backend.h"
#include "vision/face.h"

namespace viva {

// A graph that turns the crop of a face into `output_size` numbers. Thread-safe.
struct FaceNetwork {
  // The numbers of each face. Faces run one at a time, so none depends on its neighbours.
  absl::StatusOr<std::vector<std::vector<float>>> Run(const Frame& frame,
                                                      std::span<const Face> faces) const;

  GraphPtr graph;
  FaceCrop crop;
  int output_size = 0;
};

}  // namespace viva
