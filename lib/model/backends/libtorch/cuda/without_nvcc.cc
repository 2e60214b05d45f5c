#include <stdexcept>

#include "model/backends/libtorch/cuda/resample_kernel.h"

// Takes the place of resample_kernel.cu in a build that has no nvcc.

namespace viva::cuda {

const bool kIsBuilt = false;

void Resample(std::span<const Resampling> /*jobs*/, float* /*tensor*/, void* stream) {
  WaitFor(stream);
}

void WaitFor(void* /*stream*/) { throw std::runtime_error("VIVA was built without nvcc"); }

}  // namespace viva::cuda
