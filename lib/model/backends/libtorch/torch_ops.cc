#include "model/backends/libtorch/torch_ops.h"

#include <ATen/Context.h>
#include <ATen/Version.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/ir/ir.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/headeronly/version.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <thread>
#include <tuple>

#include "model/backends/libtorch/onednn.h"

namespace viva {
namespace {

// The tracer writes down the device of each tensor that the model made for itself.
void Retarget(torch::jit::Block& block, at::Device device) {
  for (torch::jit::Node* node : block.nodes()) {
    if (node->kind() == c10::prim::Constant &&
        node->output()->type()->kind() == c10::TypeKind::DeviceObjType) {
      node->s_(c10::attr::value, device.str());
    }
    for (torch::jit::Block* inner : node->blocks()) Retarget(*inner, device);
  }
}

// Loading packs 8-bit weights for the process's quantised engine. On AVX-512 without VNNI the
// default one is two thirds as fast as oneDNN, which it picks by itself where there is VNNI.
torch::jit::Module LoadModule(const std::filesystem::path& file, at::Device device) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const auto restore = c10::make_scope_exit(
      [hosts = at::globalContext().qEngine()] { at::globalContext().setQEngine(hosts); });
  if (at::hasMKLDNN() && at::get_cpu_capability() == "AVX512")
    at::globalContext().setQEngine(at::QEngine::ONEDNN);
  return torch::jit::load(file.string(), device, /*load_debug_files=*/false);
}

at::Tensor Output(const std::vector<at::Tensor>& outputs, std::size_t index,
                  at::IntArrayRef shape) {
  const bool exists = index < outputs.size();
  TORCH_CHECK(exists && outputs[index].sizes() == shape, "by its manifest, output ", index,
              " of the graph should have the shape ", shape, ", but it is ",
              exists ? c10::str(outputs[index].sizes()) : "missing");
  return outputs[index].to(at::kFloat);
}

at::Tensor Score(const at::Tensor& logits, const Readout& readout) {
  return readout.scoring == Scoring::kSigmoid ? logits.sigmoid()
                                              : logits.softmax(-1).narrow(-1, 0, readout.width);
}

// The highest along the last axis, and their places. Unlike topk, it breaks ties the same way
// always.
std::tuple<at::Tensor, at::Tensor> Highest(const at::Tensor& scores, std::int64_t count) {
  const auto [sorted, places] = scores.sort(/*stable=*/true, -1, /*descending=*/true);
  return {sorted.slice(-1, 0, count), places.slice(-1, 0, count)};
}

// [image, candidate, (score, label)]
at::Tensor BestClasses(const std::vector<at::Tensor>& outputs, std::int64_t images,
                       const Readout& readout) {
  const at::Tensor scores = Score(Output(outputs, 0, {images, readout.width}), readout);
  const auto [best, labels] = Highest(scores, Readout::kMostClasses);
  return at::stack({best, labels.to(at::kFloat)}, -1);
}

// [image, candidate, (score, label, centre x, centre y, width, height)]
at::Tensor BestObjects(const std::vector<at::Tensor>& outputs, std::int64_t images,
                       const Readout& readout) {
  const bool softmax = readout.scoring == Scoring::kSoftmax;
  const std::int64_t queries = !outputs.empty() && outputs[0].dim() == 3 ? outputs[0].size(1) : 1;
  const at::Tensor scores =
      Score(Output(outputs, 0, {images, queries, readout.width + softmax}), readout);
  at::Tensor boxes = Output(outputs, 1, {images, queries, 4});
  at::Tensor best;
  at::Tensor labels;
  if (softmax) {  // A query then stands for one object.
    std::tie(best, labels) = scores.max(-1);
  } else {
    at::Tensor places;
    std::tie(best, places) = Highest(scores.flatten(1), queries);
    labels = places.remainder(readout.width);
    boxes = boxes.take_along_dim(places.floor_divide(readout.width).unsqueeze(-1), 1);
  }
  return at::cat({best.unsqueeze(-1), labels.to(at::kFloat).unsqueeze(-1), boxes}, -1);
}

}  // namespace

TorchForward LoadTorchScript(const std::filesystem::path& file, at::Device device) {
  const torch::jit::Module module = LoadModule(file, device);
  for (torch::jit::Module part : module.modules()) {
    if (part.hasattr("training")) part.setattr("training", false);  // A frozen module has none.
    for (const torch::jit::Method& method : part.get_methods())
      Retarget(*method.graph()->block(), device);
  }
  if (device.is_cpu()) UseOneDnn(*module.get_method("forward").graph());
  return [module](const std::vector<at::Tensor>& inputs) -> std::vector<at::Tensor> {
    const c10::InferenceMode inference;
    // The graph was optimised when it was frozen. Profiling it again only slows the first runs.
    const torch::jit::GraphOptimizerEnabledGuard no_profiling(false);
    const c10::IValue output =
        module.get_method("forward")(torch::jit::Stack(inputs.begin(), inputs.end()));
    if (!output.isTuple()) return {output.toTensor()};
    std::vector<at::Tensor> tensors;
    for (const c10::IValue& element : output.toTupleRef().elements())
      tensors.push_back(element.toTensor());
    return tensors;
  };
}

TorchForward LoadAotInductor(const std::filesystem::path& file, const std::string& compiled_for,
                             Size input) {
  const std::string needed =
      c10::str("PyTorch ", TORCH_VERSION_MAJOR, ".", TORCH_VERSION_MINOR, ", ",
               at::get_cpu_capability(), ", ", input.width, "x", input.height);
  TORCH_CHECK(compiled_for == needed, "it was compiled for ", compiled_for,
              ", and here it must be for ", needed, ". Delete its package, or export it again");
  const auto compiled = std::make_shared<torch::inductor::AOTIModelPackageLoader>(
      file.string(), "model", /*run_single_threaded=*/false,
      /*num_runners=*/std::max(1U, std::thread::hardware_concurrency()));
  return [compiled](const std::vector<at::Tensor>& inputs) { return compiled->run(inputs); };
}

at::Tensor RunAndReduce(const TorchForward& forward, const at::Tensor& images,
                        const Readout& readout) {
  const c10::InferenceMode inference;
  const std::vector<at::Tensor> outputs = forward({images.permute({0, 3, 1, 2})});
  const std::int64_t count = images.size(0);
  if (readout.kind == Readout::Kind::kClasses) return BestClasses(outputs, count, readout);
  if (readout.kind == Readout::Kind::kObjects) return BestObjects(outputs, count, readout);
  return Output(outputs, 0, {count, readout.width}).contiguous();
}

std::vector<Prediction> ToPredictions(const at::Tensor& reduced, const Readout& readout) {
  const std::span all(reduced.const_data_ptr<float>(), reduced.numel());
  TORCH_CHECK(std::ranges::all_of(all, [](float x) { return std::isfinite(x); }),
              "the graph gave numbers that are not finite");
  std::vector<Prediction> predictions(reduced.size(0));
  const std::size_t share = all.size() / predictions.size();
  for (std::size_t i = 0; i < predictions.size(); ++i) {
    const std::span own = all.subspan(i * share, share);
    if (readout.kind == Readout::Kind::kVector) {
      predictions[i].vector.assign(own.begin(), own.end());
      continue;
    }
    for (std::size_t at = 0; at < share; at += reduced.size(-1)) {
      predictions[i].candidates.push_back(
          {static_cast<int>(own[at + 1]), own[at],
           readout.kind == Readout::Kind::kObjects ? ToCorners(&own[at + 2]) : Box()});
    }
    std::ranges::stable_sort(predictions[i].candidates, std::greater(), &Candidate::score);
  }
  return predictions;
}

}  // namespace viva
