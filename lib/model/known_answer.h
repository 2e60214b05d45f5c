#pragma once

#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "core/gpu.h"
#include "model/image_runner.h"

namespace viva {

// Loads a graph on the device under test. It may throw.
using RunnerLoader = std::function<std::unique_ptr<ImageRunner>(const ImageRunner::Spec& spec)>;

// Runs a small network on fixed pictures with that runner and with the CPU's, and fails unless they
// agree. It takes in the upload, the resampling, a convolution, a matrix product and the readout.
absl::Status RunKnownAnswerTest(const RunnerLoader& load);

// The GPUs that pass `test`. `report` is told why each of the others failed.
Gpus KeepPassing(Gpus gpus, const std::function<absl::Status(const Gpu&)>& test,
                 const std::function<void(std::string_view)>& report);

}  // namespace viva
