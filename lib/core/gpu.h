#pragma once

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/frame.h"

namespace viva {

// One GPU, as the layers that know nothing of LibTorch see it. Thread-safe.
class Gpu {
 public:
  virtual ~Gpu() = default;

  // As CUDA counts them.
  virtual int index() const = 0;
  // Runs `body` with the context that models use as the thread's current one.
  virtual absl::Status Enter(absl::FunctionRef<void()> body) const = 0;
  // Frame::ToImage, into this GPU's memory.
  virtual absl::StatusOr<Image> ToImage(const Frame& frame) const = 0;
};

// The GPUs that a database uses. With none, it runs on the CPU.
using Gpus = std::vector<std::shared_ptr<const Gpu>>;

}  // namespace viva
