#pragma once

#include "absl/status/statusor.h"
#include "core/gpu.h"
#include "viva/options.h"

namespace viva {

// The GPUs that `options.device` names. "auto" names those that pass the known-answer test, which
// each GPU takes once in a process.
absl::StatusOr<Gpus> ChooseGpus(const DatabaseOptions& options);

}  // namespace viva
