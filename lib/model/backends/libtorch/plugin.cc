// The LibTorch backend, as the library that LoadLibTorch loads.

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/from_blob.h>
#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/api/module.h>

#include <map>
#include <nlohmann/json.hpp>

#include "core/one_thread.h"
#include "core/status.h"
#include "model/backends/dispatcher.h"
#include "model/backends/libtorch.h"
#include "model/backends/libtorch/cuda/cuda_predictor.h"
#include "model/backends/libtorch/cuda/resample_kernel.h"
#include "model/backends/libtorch/torch_ops.h"

namespace viva {
namespace {

// LibTorch would print its warnings, such as that 8-bit tensors are deprecated.
struct Silence final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

// Runs code that calls LibTorch, on this thread alone. What it throws becomes a FunctionError.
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

  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const TensorView> inputs) const override {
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
    if (gpus_.empty()) return Graph::Predict(pictures, pipeline);
    const auto on_gpu = [&](int gpu, std::span<const Picture> batch) {
      return gpus_.at(gpu)->Predict(batch, pipeline);
    };
    std::vector<Prediction> predictions;
    RETURN_IF_ERROR(WithTorch([&] { predictions = dispatcher_.Run(pictures, on_gpu); }));
    return predictions;
  }

 private:
  at::Device device_ = at::kCPU;  // Where `forward_` runs: the first GPU, if there is one.
  TorchForward forward_;
  std::map<int, std::unique_ptr<CudaPredictor>> gpus_;
  mutable Dispatcher dispatcher_;
};

class CudaGpu final : public Gpu {
 public:
  explicit CudaGpu(int index) : index_(index) {}

  int index() const override { return index_; }

  absl::Status Enter(absl::FunctionRef<void()> body) const override {
    return WithTorch([&] { WithCudaContext(index_, body); });
  }

  absl::StatusOr<Image> ToImage(const Frame& frame) const override {
    ASSIGN_OR_RETURN(const Planes planes, frame.ToPlanesInPlace());
    Image image{.width = frame.width(), .height = frame.height(), .gpu = index_};
    RETURN_IF_ERROR(WithTorch([&] { image.rgb = ToRgbOnCuda({planes, SizeOf(frame)}, index_); }));
    return image;
  }

 private:
  int index_;
};

GraphHeader ReadTorchScriptHeader(const std::filesystem::path& file) {
  caffe2::serialize::PyTorchStreamReader archive(file.string());
  TORCH_CHECK(archive.hasRecord("constants.pkl"),
              "it is a checkpoint, which only its own Python code can load. Export it as ONNX or ",
              "TorchScript (`yolo export model=... format=onnx`), or load it and call add_model");
  GraphHeader header;
  if (!archive.hasRecord("extra/config.txt")) return header;
  const auto [data, size] = archive.getRecord("extra/config.txt");
  const auto config = nlohmann::ordered_json::parse(
      std::string_view(static_cast<const char*>(data.get()), size), nullptr, false);
  if (!config.is_object()) return header;
  for (const auto& [key, value] : config.items())
    header.metadata[key] = value.is_string() ? value.get<std::string>() : value.dump();
  return header;
}

// Weights that follow no pattern, made without touching the host's random generator.
at::Tensor FixedWeights(at::IntArrayRef shape) {
  const std::int64_t count = c10::multiply_integers(shape);
  return at::arange(count, at::kDouble).square().sin().to(at::kFloat).reshape(shape);
}

class LibTorchBackend final : public LibTorch {
 public:
  absl::StatusOr<GraphPtr> Load(const GraphFile& file, const LoadOptions& options) const override {
    GraphPtr graph;
    RETURN_IF_ERROR(WithTorch([&] { graph = std::make_shared<TorchGraph>(file, options); }));
    return graph;
  }

  absl::StatusOr<GraphHeader> ReadHeader(const GraphFile& file) const override {
    GraphHeader header;
    RETURN_IF_ERROR(WithTorch([&] { header = ReadTorchScriptHeader(file.path); }));
    return header;
  }

  absl::StatusOr<Gpus> FindGpus() const override {
    if (!at::detail::getCUDAHooks().isBuilt())
      return FunctionError(
          "its PyTorch is for the CPU alone, and environment-cuda.yml has one for CUDA");
    if (!cuda::kIsBuilt) return FunctionError("it was built without nvcc");
    if (!at::hasCUDA()) return FunctionError("PyTorch finds none; it may need a newer driver");
    Gpus gpus;
    for (int index = 0; std::cmp_less(index, at::getNumGPUs()); ++index)
      gpus.push_back(std::make_shared<CudaGpu>(index));
    return gpus;
  }

  absl::Status SaveTestNetwork(const std::filesystem::path& file, int outputs) const override {
    return WithTorch([&] {
      torch::jit::Module network("KnownAnswer");
      network.register_buffer("kernels", FixedWeights({8, 3, 3, 3}));
      network.register_buffer("matrix", FixedWeights({8L * 14 * 14, outputs}));
      network.define(R"(
def forward(self, images):
    features = torch.relu(torch.conv2d(images, self.kernels))
    return torch.matmul(torch.flatten(features, 1), self.matrix)
)");
      network.save(file.string());
    });
  }
};

}  // namespace

const LibTorch* VivaLibTorch() {
  static const LibTorchBackend kBackend{};
  return &kBackend;
}

}  // namespace viva
