#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "core/model_runner.h"
#include "model/package.h"

namespace viva {

// A loaded detector or classifier: frames in, detections out. Thread-safe.
class Model {
 public:
  static absl::StatusOr<Model> Load(ModelPackage package);

  // Frames whose inputs have the same size run as one batch.
  absl::StatusOr<std::vector<std::vector<Detection>>> Run(std::span<const FramePtr> frames) const;

 private:
  Model(ModelPackage package, std::unique_ptr<ModelRunner> runner)
      : package_(std::move(package)), runner_(std::move(runner)) {}

  ModelPackage package_;
  std::unique_ptr<ModelRunner> runner_;
};

}  // namespace viva
