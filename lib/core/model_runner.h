#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor.h"

namespace viva {

// One loaded graph of a model package, whatever its format. Thread-safe.
class ModelRunner {
 public:
  virtual ~ModelRunner() = default;

  // Runs the graph, on the calling thread alone, on `count` images of `height` x `width` x 3.
  virtual absl::StatusOr<std::vector<Tensor>> Run(std::span<float> images, int count, int height,
                                                  int width) = 0;
};

}  // namespace viva
