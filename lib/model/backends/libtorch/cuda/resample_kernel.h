#pragma once

#include <span>

#include "model/resampling.h"

// All that calls the CUDA runtime. A `stream` is a cudaStream_t of the current device, and a
// failure throws std::runtime_error.

namespace viva::cuda {

// False in a build without nvcc, where the functions below only throw.
extern const bool kIsBuilt;

// Queues the work of Preprocess for pictures whose planes are on the device. Their inputs, all of
// one size, follow each other in `tensor`.
void Resample(std::span<const Resampling> jobs, float* tensor, void* stream);

// Sleeps until all that is queued has been done. CUDA's usual wait would spin on a decoder's core.
void WaitFor(void* stream);

}  // namespace viva::cuda
