#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "core/gpu.h"
#include "model/package.h"

namespace viva {

// A loaded detector, classifier or image encoder. Frames whose inputs have the same size run as one
// batch. Thread-safe.
class ImageModel {
 public:
  // The package's settings must be a Pipeline.
  static absl::StatusOr<ImageModel> Load(const ModelPackage& package, const Gpus& gpus);

  absl::StatusOr<std::vector<Prediction>> Predict(std::span<const FramePtr> frames) const;
  // Each frame's detections or classes, best first.
  absl::StatusOr<std::vector<std::vector<Detection>>> Detect(
      std::span<const FramePtr> frames) const;

 private:
  GraphPtr graph_;
  Pipeline pipeline_;
  std::vector<std::string> labels_;
  double score_floor_ = 0;
  bool on_gpus_ = false;
};

}  // namespace viva
