#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "model/package.h"
#include "viva/options.h"

// A model as people have it: one ONNX or TorchScript file, with options for what it does not say.

namespace viva {

// Checks their names, and gives them as JSON: "" if there are none.
absl::StatusOr<std::string> WriteModelOptions(const ModelOptions& options);

// For ModelPackage::Open, which adds the file's hash to the version. It throws.
ModelPackage ReadModelFile(const std::filesystem::path& file, const std::string& options);

}  // namespace viva
