#pragma once

#include "absl/status/statusor.h"
#include "functions/model_library.h"

namespace viva {

// (image) -> DETECTIONS, for a package with ModelFileSettings. It tries the model on one picture,
// so that a graph that does not fit its settings fails here.
absl::StatusOr<LoadedModel> LoadModelFile(const ModelPackage& package);

}  // namespace viva
