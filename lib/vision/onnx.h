#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/model_runner.h"
#include "model/package.h"
#include "model/torchscript.h"

namespace viva {

// Loads an ONNX graph that takes images as [count, 3, height, width].
absl::StatusOr<std::unique_ptr<ModelRunner>> LoadOnnx(const Graph& graph);

// One that takes a single tensor of any shape.
absl::StatusOr<TensorGraph> LoadOnnxGraph(const Graph& graph);

}  // namespace viva
