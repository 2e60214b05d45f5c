#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "model/package.h"
#include "viva/options.h"

// A model as people have it: one ONNX or TorchScript file, with options for what it does not say.

namespace viva {

// The tasks that a model file may have.
inline constexpr std::string_view kDetectionTask = "detection";
inline constexpr std::string_view kClassificationTask = "classification";

// The settings of a model file, which is a YOLO or a classifier.
struct ModelFileSettings {
  bool detects = false;
  std::vector<std::string> labels;
  Size size;
  bool channels_last = false;  // As Keras has its input.

  // For a YOLO.
  double max_overlap = 0;   // The intersection over union above which a box suppresses another.
  bool has_extras = false;  // Masks or key points follow each box.

  // For a classifier.
  Preprocessing preprocessing;
  std::optional<bool> gives_scores;  // And not logits. If unset, outputs that sum to 1 are scores.
  Scoring scoring = Scoring::kSoftmax;
};

// Checks the options' names, and returns them as JSON: "" if there are none.
absl::StatusOr<std::string> WriteModelOptions(const ModelOptions& options);

// Leaves the version for ModelPackage::Open to fill in. Throws if the file cannot be used.
ModelPackage ReadModelFile(const std::filesystem::path& file, const std::string& options);

}  // namespace viva
