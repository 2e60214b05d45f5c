#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "core/gpu.h"
#include "model/image_runner.h"
#include "model/package.h"

namespace viva {

// A loaded model that takes whole frames. Those whose inputs have the same size run as one batch.
// Thread-safe.
class Model {
 public:
  static absl::StatusOr<Model> Load(ModelPackage package, const Gpus& gpus);

  absl::StatusOr<std::vector<Reading>> Read(std::span<const FramePtr> frames) const;
  // Of a detector or a classifier: each frame's detections, best first.
  absl::StatusOr<std::vector<std::vector<Detection>>> Detect(
      std::span<const FramePtr> frames) const;

 private:
  Model(ModelPackage package, std::unique_ptr<ImageRunner> runner, bool on_gpus)
      : package_(std::move(package)), runner_(std::move(runner)), on_gpus_(on_gpus) {}

  const ImageSettings& settings() const { return std::get<ImageSettings>(package_.settings); }

  ModelPackage package_;
  std::unique_ptr<ImageRunner> runner_;
  bool on_gpus_;
};

}  // namespace viva
