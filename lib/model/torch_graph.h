#pragma once

#include <ATen/core/Tensor.h>
#include <torch/csrc/jit/api/module.h>

#include <filesystem>
#include <functional>
#include <vector>

#include "model/image_runner.h"

// LibTorch's part in running a model, on any device. For this layer alone. All of it throws.

namespace viva {

class TorchGraph {
 public:
  // Whichever device the graph was traced on, it then runs on `device`.
  TorchGraph(const std::filesystem::path& file, at::Device device);

  // The graph returns a tensor or a tuple of them. Thread-safe.
  std::vector<at::Tensor> operator()(std::vector<c10::IValue> inputs) const;
  std::vector<at::Tensor> operator()(const at::Tensor& input) const {
    return (*this)(std::vector<c10::IValue>{input});
  }

 private:
  torch::jit::Module module_;
};

// It takes [count, 3, height, width], stored channels-last.
using ImageGraph = std::function<std::vector<at::Tensor>(const at::Tensor& images)>;

// Runs the graph on `images`, [count, height, width, 3], and keeps what the readout wants, still on
// the device: a few numbers an image, in place of every logit.
at::Tensor RunAndReduce(const ImageGraph& graph, const at::Tensor& images, const Readout& readout);

// From the above, once it is in the host's memory.
std::vector<Reading> ToReadings(const at::Tensor& reduced, const Readout& readout);

}  // namespace viva
