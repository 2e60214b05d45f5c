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

class TorchScript final : public ModelRunner {
 public:
  explicit TorchScript(const torch::jit::Module& module) : module_(module) {}

  absl::StatusOr<std::vector<Tensor>> Run(std::span<float> images, int count, int height,
                                          int width) override {
    return WithTorch([&]() -> absl::StatusOr<std::vector<Tensor>> {
      const c10::InferenceMode inference;
      // The graph was optimised when it was frozen. Profiling it again only slows the first runs.
      const torch::jit::GraphOptimizerEnabledGuard as_it_is(false);
      const at::Tensor input =
          at::from_blob(images.data(), {count, height, width, 3}).permute({0, 3, 1, 2});
      const c10::IValue output = module_.forward({input});
      if (!output.isTuple()) return std::vector{Copy(output)};
      std::vector<Tensor> tensors;
      for (const c10::IValue& element : output.toTupleRef().elements())
        tensors.push_back(Copy(element));
      return tensors;
    });
  }

 private:
  torch::jit::Module module_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ModelRunner>> LoadTorchScript(const std::filesystem::path& file) {
  auto runner = WithTorch([&]() -> absl::StatusOr<std::unique_ptr<ModelRunner>> {
    return std::make_unique<TorchScript>(
        torch::jit::load(file.string(), at::kCPU, /*load_debug_files=*/false));
  });
  RETURN_IF_ERROR(Prefixed(runner.status(), "cannot load the graph ", file.string(), ": "));
  return runner;
}

}  // namespace viva
