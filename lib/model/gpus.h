#pragma once

#include "absl/status/statusor.h"
#include "core/gpu.h"
#include "model/image_runner.h"
#include "viva/options.h"

namespace viva {

// Those that `options.device` names. For "auto", they are those that pass the known-answer test,
// which each takes once in a process.
absl::StatusOr<Gpus> ChooseGpus(const DatabaseOptions& options);

// Loads the graph on each of them. It throws.
std::unique_ptr<ImageRunner> LoadOnGpus(const ImageRunner::Spec& spec, const Gpus& gpus);

}  // namespace viva
