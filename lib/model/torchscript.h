#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/model_runner.h"

namespace viva {

// Runs code that calls LibTorch, on this thread alone. What it throws becomes a FunctionError.
absl::Status WithTorch(absl::FunctionRef<void()> body);
// The same, with an error that names the graph.
absl::Status LoadWithTorch(const std::filesystem::path& file, absl::FunctionRef<void()> load);

// Loads a graph that takes images as [count, 3, height, width], stored channels-last, and returns a
// tensor or a tuple of them.
absl::StatusOr<std::unique_ptr<ModelRunner>> LoadTorchScript(const std::filesystem::path& file);

// A graph of any tensors, which are not copied. It runs on the calling thread alone. Thread-safe.
using TensorGraph =
    std::function<absl::StatusOr<std::vector<Tensor>>(std::initializer_list<const Tensor*> inputs)>;

absl::StatusOr<TensorGraph> LoadTensorGraph(const std::filesystem::path& file);

}  // namespace viva
