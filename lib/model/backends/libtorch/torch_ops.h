#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "model/pipeline.h"

// LibTorch's part in running a model, on any device. This file, onednn.h and cuda/ need nothing but
// LibTorch and CUDA, so that `make gpu-check` builds where nothing else is installed. Having no
// Abseil, they report errors by throwing, and lock a plain std::mutex.

namespace viva {

// The forward pass of a loaded module. Thread-safe.
using TorchForward = std::function<std::vector<at::Tensor>(const std::vector<at::Tensor>& inputs)>;

// The module runs on `device`, whichever it was traced on. It returns a tensor or a tuple of them.
TorchForward LoadTorchScript(const std::filesystem::path& file, at::Device device);

// Compiled code checks nothing, and would crash on another processor or input. So this throws
// unless `compiled_for` names this PyTorch, this processor and `input`.
TorchForward LoadAotInductor(const std::filesystem::path& file, const std::string& compiled_for,
                             Size input);

// Runs `images`, [count, height, width, 3], and keeps what the readout wants, still on the device:
// a few numbers for each image, in place of every logit. ReadPredictions does the same on the host.
at::Tensor RunAndReduce(const TorchForward& forward, const at::Tensor& images,
                        const Readout& readout);

// Unpacks the result of RunAndReduce, which must be in the host's memory.
std::vector<Prediction> ToPredictions(const at::Tensor& reduced, const Readout& readout);

}  // namespace viva
