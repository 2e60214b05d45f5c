#pragma once

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "core/model_runner.h"

namespace viva {

// Loads a graph that takes images as [count, 3, height, width], stored channels-last, and returns a
// tensor or a tuple of them.
absl::StatusOr<std::unique_ptr<ModelRunner>> LoadTorchScript(const std::filesystem::path& file);

}  // namespace viva
