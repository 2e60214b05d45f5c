#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "model/model_file.h"

// What comes before and after a YOLO's graph, from version 5 on.

namespace viva {

// A frame, scaled to fit and centred on grey.
struct Letterbox {
  static absl::StatusOr<Letterbox> Of(const Frame& frame, Size size);

  std::vector<float> pixels;  // Rows of RGB, from 0 to 1.
  Box frame;                  // Where that lies in them, in pixels.
};

// The detections that score at least `floor`, best first. The output's shape tells its layout.
absl::StatusOr<std::vector<Detection>> ReadYolo(const Tensor& output,
                                                const ModelFileSettings& settings, const Box& frame,
                                                double floor);

}  // namespace viva
