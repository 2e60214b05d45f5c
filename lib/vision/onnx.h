#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/model_runner.h"
#include "model/package.h"

namespace viva {

// Loads an ONNX graph that takes images as [count, 3, height, width].
absl::StatusOr<std::unique_ptr<ModelRunner>> LoadOnnx(const Graph& graph);

}  // namespace viva
