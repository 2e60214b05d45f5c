#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <vector>

#include "model/preprocess.h"

namespace viva::cuda {

// A batch of pictures on its way to a GPU. It throws.
class Upload {
 public:
  // Gathers, in pinned memory, just the samples that the model will see. Pictures that are on the
  // device stay where they are, and must outlast the work that Preprocess queues.
  Upload(std::span<const Picture> pictures, const Preprocessing& how);

  // Queues the copy and the kernel on the device's current stream, and returns what will be the
  // model's input: [count, height, width, 3].
  at::Tensor Preprocess(at::Device device) const;

  std::int64_t bytes() const { return pinned_.numel(); }

 private:
  struct Job {
    Resampling resampling;
    bool is_pinned;  // If set, the job's sources point into `pinned_`.
  };

  Size size_;
  std::vector<Job> jobs_;
  at::Tensor pinned_;
};

}  // namespace viva::cuda
