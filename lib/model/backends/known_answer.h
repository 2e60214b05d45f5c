#pragma once

#include <functional>

#include "core/gpu.h"
#include "model/backend.h"

namespace viva {

// Runs a small network on fixed pictures, as `load` loads it and on the CPU, and fails unless the
// two agree. This covers the upload, the resampling, a convolution, a matrix product and the
// readout.
absl::Status RunKnownAnswerTest(
    const std::function<absl::StatusOr<GraphPtr>(const GraphFile& file)>& load);

// The GPUs that pass `test`. `report` is told why each of the others failed.
Gpus KeepPassing(Gpus gpus, const std::function<absl::Status(const Gpu&)>& test,
                 const std::function<void(std::string_view)>& report);

}  // namespace viva
