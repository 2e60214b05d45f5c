#include "model/torchscript.h"

#include <ATen/Parallel.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include "core/one_thread.h"
#include "core/status.h"

namespace viva {
namespace {

// Runs `body` on this thread alone. LibTorch's messages end in a long C++ stack trace.
template <typename Body>
auto WithTorch(const Body& body) {
  at::internal::lazy_init_num_threads();  // Or it would happen later, and undo the next line.
  const OneThread one_thread;
  return Catching(kFunctionError, [&]() -> decltype(body()) {
    try {
      return body();
    } catch (const c10::Error& error) {
      return FunctionError(error.what_without_backtrace());
    }
  });
}

Tensor Copy(const c10::IValue& output) {
  const at::Tensor tensor = output.toTensor().to(at::kFloat).contiguous();
  const float* values = tensor.const_data_ptr<float>();
  return {tensor.sizes().vec(), {values, values + tensor.numel()}};
}

std::vector<Tensor> Forward(const torch::jit::Module& module, std::vector<c10::IValue> inputs) {
  const c10::InferenceMode inference;
  // The graph was optimised when it was frozen. Profiling it again only slows the first runs.
  const torch::jit::GraphOptimizerEnabledGuard as_it_is(false);
  const c10::IValue output = module.get_method("forward")(std::move(inputs));
  std::vector<Tensor> tensors;
  if (!output.isTuple()) {
    tensors.push_back(Copy(output));
    return tensors;
  }
  for (const c10::IValue& element : output.toTupleRef().elements())
    tensors.push_back(Copy(element));
  return tensors;
}

absl::StatusOr<torch::jit::Module> Load(const std::filesystem::path& file) {
  auto module = WithTorch([&]() -> absl::StatusOr<torch::jit::Module> {
    return torch::jit::load(file.string(), at::kCPU, /*load_debug_files=*/false);
  });
  RETURN_IF_ERROR(Prefixed(module.status(), "cannot load the graph ", file.string(), ": "));
  return module;
}

class TorchScript final : public ModelRunner {
 public:
  explicit TorchScript(const torch::jit::Module& module) : module_(module) {}

  absl::StatusOr<std::vector<Tensor>> Run(std::span<float> images, int count, int height,
                                          int width) override {
    return WithTorch([&]() -> absl::StatusOr<std::vector<Tensor>> {
      return Forward(
          module_, {at::from_blob(images.data(), {count, height, width, 3}).permute({0, 3, 1, 2})});
    });
  }

 private:
  torch::jit::Module module_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ModelRunner>> LoadTorchScript(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const torch::jit::Module module, Load(file));
  return std::make_unique<TorchScript>(module);
}

absl::StatusOr<TensorGraph> LoadTensorGraph(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const torch::jit::Module module, Load(file));
  return [module](std::initializer_list<const Tensor*> inputs) {
    return WithTorch([&]() -> absl::StatusOr<std::vector<Tensor>> {
      std::vector<c10::IValue> views;
      // LibTorch has no view that is read-only.
      for (const Tensor* input : inputs)
        views.emplace_back(at::from_blob(const_cast<float*>(input->values.data()), input->shape));
      return Forward(module, std::move(views));
    });
  };
}

}  // namespace viva
