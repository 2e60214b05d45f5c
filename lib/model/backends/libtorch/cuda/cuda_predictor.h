#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
#include <span>

#include "model/backends/libtorch/torch_ops.h"

namespace viva {

// A TorchScript module on one GPU, with upload, preprocessing and readout fused around it. To keep
// the GPU busy, call from several threads: one's upload then overlaps with another's inference.
class CudaPredictor {
 public:
  CudaPredictor(const std::filesystem::path& file, int index);
  ~CudaPredictor();

  // As Graph::Predict. A batch that does not fit in memory is halved, for later calls too. Planes
  // on a GPU must be on this one, and complete or queued on its default stream. They are not read
  // after the call returns.
  std::vector<Prediction> Predict(std::span<const Picture> pictures, const Pipeline& pipeline);

  at::Device device() const { return device_; }
  const TorchForward& forward() const { return forward_; }

 private:
  class StreamPool;

  at::Tensor MakeInput(std::span<const Picture> pictures, const Preprocessing& how);
  std::vector<Prediction> PredictBatch(std::span<const Picture> pictures, const Pipeline& pipeline);

  at::Device device_;
  TorchForward forward_;
  // Batches that shared the GPU end together, so with one pool they would then all upload while it
  // idled. Inference has few streams, since each holds a batch's worth of the device's memory.
  std::unique_ptr<StreamPool> upload_streams_;
  std::unique_ptr<StreamPool> inference_streams_;
  std::atomic<std::size_t> largest_batch_ = std::numeric_limits<std::size_t>::max();
};

// Rows of RGB pixels at the size shown, in the memory of GPU number `index`. Waits for the GPU.
std::shared_ptr<std::uint8_t> ToRgbOnCuda(const Picture& picture, int index);

// Runs `body` while the context that LibTorch uses on that GPU is the thread's current one.
void WithCudaContext(int index, const std::function<void()>& body);

}  // namespace viva
