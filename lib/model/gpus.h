#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "core/gpu.h"
#include "model/image_runner.h"

namespace viva {

// Those that DatabaseOptions::device names. None of their memory is taken yet.
absl::StatusOr<Gpus> ChooseGpus(std::string_view device);

// Loads the graph on each of them. It throws.
std::unique_ptr<ImageRunner> LoadOnGpus(const ImageRunner::Spec& spec, const Gpus& gpus);

}  // namespace viva
