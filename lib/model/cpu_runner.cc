#include <ATen/Version.h>
#include <ATen/ops/from_blob.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/headeronly/version.h>

#include <algorithm>
#include <thread>

#include "model/image_runner.h"
#include "model/torch_graph.h"

namespace viva {
namespace {

// Its code checks nothing, so on another processor or input it would crash.
ImageGraph LoadCompiled(const ImageRunner::Spec& spec) {
  const Size size = spec.preprocessing.InputSize({1, 2});
  const std::string needed =
      c10::str("PyTorch ", TORCH_VERSION_MAJOR, ".", TORCH_VERSION_MINOR, ", ",
               at::get_cpu_capability(), ", ", size.width, "x", size.height);
  TORCH_CHECK(spec.compiled_for == needed, "it was compiled for ", spec.compiled_for,
              ", and here it must be for ", needed, ". Delete its package, or export it again");
  const auto compiled = std::make_shared<torch::inductor::AOTIModelPackageLoader>(
      spec.graph.string(), "model", /*run_single_threaded=*/false,
      /*num_runners=*/std::max(1U, std::thread::hardware_concurrency()));
  return [compiled](const at::Tensor& images) { return compiled->run({images}); };
}

class CpuRunner final : public ImageRunner {
 public:
  explicit CpuRunner(const Spec& spec)
      : spec_(spec),
        graph_(spec.compiled_for.empty() ? ImageGraph(TorchGraph(spec.graph, at::kCPU))
                                         : LoadCompiled(spec)) {}

  std::vector<Reading> Run(std::span<const Picture> pictures) override {
    const Size size = spec_.preprocessing.InputSize(pictures[0].shown);
    const std::size_t floats = std::size_t{3} * size.width * size.height;
    thread_local std::vector<float> input;  // Reused: fresh pages cost more than filling them.
    input.resize(floats * pictures.size());
    for (std::size_t i = 0; i < pictures.size(); ++i)
      Preprocess(pictures[i], spec_.preprocessing, std::span(input).subspan(i * floats, floats));
    const at::Tensor images =
        at::from_blob(input.data(), {std::ssize(pictures), size.height, size.width, 3});
    return ToReadings(RunAndReduce(graph_, images, spec_.readout), spec_.readout);
  }

 private:
  Spec spec_;
  ImageGraph graph_;
};

}  // namespace

std::unique_ptr<ImageRunner> LoadOnCpu(const ImageRunner::Spec& spec) {
  return std::make_unique<CpuRunner>(spec);
}

}  // namespace viva
