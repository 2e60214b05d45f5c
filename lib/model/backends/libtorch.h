#pragma once

#include <filesystem>

#include "core/gpu.h"
#include "model/backend.h"

namespace viva {

// Runs TorchScript on the CPU or on GPUs, and AOTInductor's code on the CPU. LibTorch is large and
// slow to load, so this backend is a library of its own, built from libtorch/.
class LibTorch : public Backend {
 public:
  // Every GPU that CUDA shows. With none, the error says why.
  virtual absl::StatusOr<Gpus> FindGpus() const = 0;
  // Writes a small TorchScript network with fixed weights, from 16 x 16 pixels to `outputs`
  // numbers.
  virtual absl::Status SaveTestNetwork(const std::filesystem::path& file, int outputs) const = 0;
};

// Loads that library at the first call. It is never unloaded.
absl::StatusOr<const LibTorch*> LoadLibTorch();

// The one symbol that the library exports.
extern "C" [[gnu::visibility("default")]] const LibTorch* VivaLibTorch();

}  // namespace viva
