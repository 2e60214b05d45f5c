#include "model/backends/libtorch.h"

#include <ATen/Parallel.h>
#include <ATen/ops/from_blob.h>

#include <map>

#include "core/one_thread.h"
#include "core/status.h"
#include "model/backends/cuda/cuda_predictor.h"
#include "model/backends/dispatcher.h"
#include "model/backends/torch_ops.h"

namespace viva {
namespace {

// LibTorch would print its warnings, such as that 8-bit tensors are deprecated.
struct Silence final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

class TorchGraph final : public Graph {
 public:
  TorchGraph(const GraphFile& file, const LoadOptions& options) : dispatcher_(options.gpus) {
    for (const int gpu : options.gpus) gpus_[gpu] = std::make_unique<CudaPredictor>(file.path, gpu);
    if (!gpus_.empty()) {
      forward_ = gpus_.begin()->second->forward();
      device_ = gpus_.begin()->second->device();
    } else if (!file.compiled_for.empty()) {
      forward_ = LoadAotInductor(file.path, file.compiled_for, options.input_size);
    } else {
      forward_ = LoadTorchScript(file.path, device_);
    }
  }

  absl::StatusOr<std::vector<Tensor>> Run(std::initializer_list<TensorView> inputs) const override {
    std::vector<Tensor> outputs;
    RETURN_IF_ERROR(WithTorch([&] {
      std::vector<at::Tensor> views;
      for (const TensorView& input : inputs) {
        // LibTorch has no read-only view.
        at::Tensor view = at::from_blob(const_cast<float*>(input.values), input.shape);
        if (!device_.is_cpu()) view = view.to(device_);
        views.push_back(input.is_image ? view.permute({0, 3, 1, 2}) : view);
      }
      for (const at::Tensor& output : forward_(views)) {
        const at::Tensor floats = output.to(at::kCPU, at::kFloat).contiguous();
        const float* values = floats.const_data_ptr<float>();
        outputs.push_back({floats.sizes().vec(), {values, values + floats.numel()}});
      }
    }));
    return outputs;
  }

  absl::StatusOr<std::vector<Prediction>> Predict(std::span<const Picture> pictures,
                                                  const Pipeline& pipeline) const override {
    const auto on_gpu = [&](int gpu, std::span<const Picture> batch) {
      return gpus_.at(gpu)->Predict(batch, pipeline);
    };
    std::vector<Prediction> predictions;
    RETURN_IF_ERROR(WithTorch([&] {
      predictions = gpus_.empty() ? PredictOnCpu(forward_, pictures, pipeline)
                                  : dispatcher_.Run(pictures, on_gpu);
    }));
    return predictions;
  }

 private:
  at::Device device_ = at::kCPU;  // Where `forward_` runs: the first GPU, if there is one.
  TorchForward forward_;
  std::map<int, std::unique_ptr<CudaPredictor>> gpus_;
  mutable Dispatcher dispatcher_;
};

class LibTorch final : public Backend {
 public:
  bool Supports(std::string_view format) const override {
    return format == "torchscript" || format == "aoti";
  }

  absl::StatusOr<GraphPtr> Load(const GraphFile& file, const LoadOptions& options) const override {
    GraphPtr graph;
    RETURN_IF_ERROR(WithTorch([&] { graph = std::make_shared<TorchGraph>(file, options); }));
    return graph;
  }
};

}  // namespace

const Backend& LibTorchBackend() {
  static const LibTorch kBackend{};
  return kBackend;
}

absl::Status WithTorch(absl::FunctionRef<void()> body) {
  at::internal::lazy_init_num_threads();  // Or it would happen later, and undo the next line.
  const OneThread one_thread;
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
  return Catching(kFunctionError, [&] {
    try {
      body();
      return absl::OkStatus();
    } catch (const c10::Error& error) {
      return FunctionError(error.what_without_backtrace());
    }
  });
}

}  // namespace viva
