#include "model/torchscript.h"

#include <ATen/Parallel.h>
#include <ATen/ops/from_blob.h>

#include "core/one_thread.h"
#include "core/status.h"
#include "model/torch_graph.h"

namespace viva {
namespace {

absl::StatusOr<std::shared_ptr<const TorchGraph>> Load(const std::filesystem::path& file) {
  std::shared_ptr<const TorchGraph> graph;
  RETURN_IF_ERROR(
      LoadWithTorch(file, [&] { graph = std::make_shared<TorchGraph>(file, at::kCPU); }));
  return graph;
}

absl::StatusOr<std::vector<Tensor>> Forward(const TorchGraph& graph,
                                            absl::FunctionRef<std::vector<c10::IValue>()> inputs) {
  std::vector<Tensor> copies;
  RETURN_IF_ERROR(WithTorch([&] {
    for (const at::Tensor& output : graph(inputs())) {
      const at::Tensor floats = output.to(at::kFloat).contiguous();
      const float* values = floats.const_data_ptr<float>();
      copies.push_back({floats.sizes().vec(), {values, values + floats.numel()}});
    }
  }));
  return copies;
}

// LibTorch would print its warnings, such as that 8-bit tensors are deprecated.
struct Silence final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

class TorchScript final : public ModelRunner {
 public:
  explicit TorchScript(std::shared_ptr<const TorchGraph> graph) : graph_(std::move(graph)) {}

  absl::StatusOr<std::vector<Tensor>> Run(std::span<float> images, int count, int height,
                                          int width) override {
    return Forward(*graph_, [&]() -> std::vector<c10::IValue> {
      return {at::from_blob(images.data(), {count, height, width, 3}).permute({0, 3, 1, 2})};
    });
  }

 private:
  std::shared_ptr<const TorchGraph> graph_;
};

}  // namespace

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

absl::Status LoadWithTorch(const std::filesystem::path& file, absl::FunctionRef<void()> load) {
  return Prefixed(WithTorch(load), "cannot load the graph ", file.string(), ": ");
}

absl::StatusOr<std::unique_ptr<ModelRunner>> LoadTorchScript(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(auto graph, Load(file));
  return std::make_unique<TorchScript>(std::move(graph));
}

absl::StatusOr<TensorGraph> LoadTensorGraph(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const auto graph, Load(file));
  return [graph](std::initializer_list<const Tensor*> inputs) {
    return Forward(*graph, [&] {
      std::vector<c10::IValue> views;
      // LibTorch has no view that is read-only.
      for (const Tensor* input : inputs)
        views.emplace_back(at::from_blob(const_cast<float*>(input->values.data()), input->shape));
      return views;
    });
  };
}

}  // namespace viva
