// Checks the CUDA kernel and CudaPredictor against the CPU. Usage: gpu_test GRAPHS_FOLDER

#include <algorithm>
#include <cstdio>
#include <future>
#include <string>

#include "model/backends/libtorch/cuda/cuda_predictor.h"
#include "model/backends/libtorch/cuda/upload.h"
#include "pictures.h"

namespace viva {
namespace {

// What CudaPredictor does, with the CPU's preprocessing and LibTorch's operators for the CPU.
std::vector<Prediction> PredictOnCpu(const TorchForward& forward, std::span<const Picture> pictures,
                                     const Pipeline& pipeline) {
  const Size size = pipeline.preprocessing.InputSize(pictures[0].shown);
  const std::size_t floats = std::size_t{3} * size.width * size.height;
  std::vector<float> input(floats * pictures.size());
  for (std::size_t i = 0; i < pictures.size(); ++i)
    Preprocess(pictures[i], pipeline.preprocessing, std::span(input).subspan(i * floats, floats));
  const at::Tensor images =
      at::from_blob(input.data(), {std::ssize(pictures), size.height, size.width, 3});
  return ToPredictions(RunAndReduce(forward, images, pipeline.readout), pipeline.readout);
}

namespace fs = std::filesystem;
using Kind = Readout::Kind;

// By default, LibTorch lets a GPU's convolutions round their inputs to ten bits.
constexpr double kTolerance = 0.01;

std::vector<Surface> SurfacesOfEveryKind(Size stored) {
  std::vector<Surface> surfaces;
  for (const Layout& layout : {kI420, kNv12, kP010, Layout{"4:2:2", 10, 0, 2, 1, 1},
                               Layout{"4:4:4", 12, 0, 1, 1, 1}, Layout{"packed", 8, 0, 1, 1, 3}}) {
    for (int turn = 0; turn < 8; ++turn) {
      constexpr std::array<YuvEncoding, 3> kMatrices = {{{}, {0.2126, 0.0722}, {0.2627, 0.0593}}};
      YuvEncoding encoding = kMatrices[turn % 3];
      encoding.full_range = turn % 2 == 0;
      const bool transpose = turn >= 4;  // All are shown at one size.
      surfaces.push_back(MakeSurface(layout, transpose ? Size{stored.height, stored.width} : stored,
                                     {transpose, turn % 4 >= 2, turn % 2 == 1}, encoding));
    }
  }
  return surfaces;
}

std::string KernelMakesTheCpusTensors(const fs::path& /*graphs*/) {
  double worst = 0;
  std::int64_t differing = 0;
  std::int64_t total = 0;
  for (const Size stored :
       {Size{1280, 720}, Size{641, 479}, Size{35, 61}, Size{1, 1}, Size{16384, 3}}) {
    const std::vector<Surface> on_host = SurfacesOfEveryKind(stored);
    for (const Preprocessing& how : {kForResNet, kForDetr, Preprocessing{.stretch = {33, 7}}}) {
      const Size size = how.InputSize(stored);
      const at::Tensor expected = at::empty({std::ssize(on_host), size.height, size.width, 3});
      for (int i = 0; i < std::ssize(on_host); ++i) {
        Preprocess(on_host[i].picture, how,
                   std::span(expected[i].mutable_data_ptr<float>(), expected[i].numel()));
      }
      for (const std::size_t half : {0, 1}) {  // One batch mixes both places, then they swap.
        std::vector<Surface> mixed = on_host;
        for (std::size_t i = half; i < mixed.size(); i += 2) mixed[i] = mixed[i].CopyTo(kGpu);
        at::full_like(expected.to(kGpu), NAN);  // For the next tensor to be allocated over.
        const at::Tensor apart =
            LevelsApart(cuda::Upload(PicturesOf(mixed), how).Preprocess(kGpu), expected, how);
        TORCH_CHECK(apart.le(1.001).all().item<bool>(), "from ", stored.width, " x ", stored.height,
                    " to ", size.width, " x ", size.height, " they are up to ",
                    apart.max().item<double>(), " levels apart");
        worst = std::max(worst, apart.max().item<double>());
        differing += apart.gt(0.001).sum().item<std::int64_t>();
        total += apart.numel();
      }
    }
  }
  TORCH_CHECK(differing * 10'000 < total, differing, " of ", total, " values differ");
  return c10::str(differing, " of ", total, " values differ, by at most ", worst, " level");
}

std::string OnlyWhatTheModelSeesIsUploaded(const fs::path& /*graphs*/) {
  std::string sizes;
  for (const Layout& layout : {kI420, kNv12}) {
    const std::vector<Surface> surfaces = MakeSurfaces(1, layout, {1280, 720});
    const std::int64_t bytes = cuda::Upload(PicturesOf(surfaces), kForResNet).bytes();
    // The crop covers 686 x 686 pixels, and the filter reaches 5 further each way.
    TORCH_CHECK(bytes > 686 * 686 * 3 / 2 && bytes < 700 * 700 * 3 / 2, bytes, " bytes");
    sizes += c10::str(layout.name, ": ", bytes, " bytes. ");
  }
  return sizes;
}

// Candidates that score nearly the same may change places, and the last may be another.
double Distance(const Prediction& a, const Prediction& b) {
  TORCH_CHECK(a.vector.size() == b.vector.size() && a.candidates.size() == b.candidates.size());
  double worst = 0;
  if (!a.vector.empty()) {
    const at::Tensor expected = at::tensor(a.vector);
    worst = ((expected - at::tensor(b.vector)).norm() / expected.norm()).item<double>();
  }
  for (const Candidate& one : std::span(a.candidates).first(a.candidates.size() / 2)) {
    double nearest = 1;
    for (const Candidate& other : b.candidates) {
      if (one.label != other.label) continue;
      nearest = std::min(
          nearest,
          std::max({std::abs(one.score - other.score) / double{one.score},
                    std::abs(one.box.x1 - other.box.x1), std::abs(one.box.y1 - other.box.y1),
                    std::abs(one.box.x2 - other.box.x2), std::abs(one.box.y2 - other.box.y2)}));
    }
    worst = std::max(worst, nearest);
  }
  return worst;
}

double Distance(const std::vector<Prediction>& a, const std::vector<Prediction>& b) {
  TORCH_CHECK(a.size() == b.size());
  double worst = 0;
  for (std::size_t i = 0; i < a.size(); ++i) worst = std::max(worst, Distance(a[i], b[i]));
  return worst;
}

std::string GraphsTracedOnTheCpuReadTheSame(const fs::path& graphs) {
  const std::vector<Surface> surfaces = MakeSurfaces(4, kNv12, {1280, 720});
  std::string report;
  for (const auto& [file, pipeline] : std::vector<std::pair<fs::path, Pipeline>>{
           {graphs / "resnet18.pt", {kForResNet, {Kind::kClasses, Scoring::kSoftmax, 1000}}},
           {graphs / "resnet50.pt", {kForResNet, {Kind::kVector, {}, 1000}}},
           {graphs / "detector.pt", {kForResNet, {Kind::kObjects, Scoring::kSoftmax, 5}}},
           {graphs / "detector.pt", {kForResNet, {Kind::kObjects, Scoring::kSigmoid, 6}}},
           {graphs / "detr.pt", {kForDetr, {Kind::kObjects, Scoring::kSoftmax, 91}}}}) {
    const std::string name = file.stem();
    if (name == "detr" && !fs::exists(file)) {
      report += "detr was skipped, since making it takes transformers";
      continue;
    }
    const double distance =
        Distance(PredictOnCpu(LoadTorchScript(file, at::kCPU), PicturesOf(surfaces), pipeline),
                 CudaPredictor(file, 0).Predict(PicturesOf(surfaces), pipeline));
    TORCH_CHECK(distance < kTolerance, name, " is off by ", distance);
    report += c10::str(name, " is off by ", distance, ". ");
  }
  return report;
}

std::string ThreadsGetTheirOwnPredictions(const fs::path& graphs) {
  const Pipeline pipeline{kForResNet, {Kind::kObjects, {}, 5}};
  const TorchForward cpu = LoadTorchScript(graphs / "detector.pt", at::kCPU);
  CudaPredictor gpu(graphs / "detector.pt", 0);
  std::vector<std::future<void>> threads;
  for (int count = 1; count <= 8; ++count) {
    std::vector<Surface> surfaces = MakeSurfaces(count, kI420, {640, 360});
    std::vector<Prediction> expected = PredictOnCpu(cpu, PicturesOf(surfaces), pipeline);
    threads.push_back(std::async(std::launch::async, [&gpu, &pipeline, surfaces, expected] {
      for (int i = 0; i < 200; ++i)
        TORCH_CHECK(Distance(expected, gpu.Predict(PicturesOf(surfaces), pipeline)) < kTolerance);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
  return "8 threads, 200 batches each";
}

std::string OutOfMemoryHalvesTheBatch(const fs::path& graphs) {
  const std::vector<Surface> surfaces = MakeSurfaces(8, kI420, {64, 64});
  const std::vector<Picture> pictures = PicturesOf(surfaces);
  const std::vector<Prediction> predictions =
      CudaPredictor(graphs / "greedy.pt", 0)
          .Predict(pictures, {kForResNet, {Kind::kVector, {}, 2}});
  const at::Tensor means = cuda::Upload(pictures, kForResNet).Preprocess(kGpu).mean({1, 2, 3});
  for (int i = 0; i < 8; ++i) {
    TORCH_CHECK(std::abs(predictions.at(i).vector[0] - means[i].item<float>()) < 1e-4);
    TORCH_CHECK(predictions[i].vector[1] == 2, "it ran in a batch of ", predictions[i].vector[1]);
  }
  return "8 pictures ran two at a time";
}

std::string ImagesForUsersAreTheCpusAtFullSize(const fs::path& /*graphs*/) {
  constexpr Size kSize = {64, 36};
  const Surface on_host = MakeSurface(kNv12, kSize);
  const at::Tensor expected = at::empty({kSize.height, kSize.width, 3});
  Preprocess(on_host.picture, {.stretch = kSize},
             std::span(expected.mutable_data_ptr<float>(), expected.numel()));
  for (const Surface& surface : {on_host, on_host.CopyTo(kGpu)}) {
    const std::shared_ptr<std::uint8_t> rgb = ToRgbOnCuda(surface.picture, 0);
    const at::Tensor image =
        at::from_blob(rgb.get(), expected.sizes(), at::TensorOptions(at::kByte).device(kGpu));
    const auto apart = (image.cpu() - 255 * expected).abs().max().item<double>();
    TORCH_CHECK(apart <= 1.001, "they are up to ", apart, " levels apart");
  }
  return "from the host and from the device";
}

std::string ErrorsNameTheirCause(const fs::path& graphs) {
  const Pipeline pipeline{kForResNet, {Kind::kObjects, {}, 50}};
  const std::vector<Surface> surfaces = MakeSurfaces(1, kI420, {64, 64});
  for (const auto& [gpu, cause] : {std::pair(99, "no GPU number 99"), {0, "have the shape"}}) {
    std::string message;
    try {
      CudaPredictor(graphs / "detector.pt", gpu).Predict(PicturesOf(surfaces), pipeline);
    } catch (const c10::Error& error) {
      message = error.what_without_backtrace();
    }
    TORCH_CHECK(message.find(cause) != std::string::npos, "the error is: ", message);
  }
  return "a missing GPU, and a wrong manifest";
}

}  // namespace
}  // namespace viva

#define NAMED(test) std::pair(#test, &viva::test)

int main(int argc, char** argv) {
  TORCH_CHECK(argc == 2, "name the folder that make_graphs.py wrote");
  at::manual_seed(7);
  int failures = 0;
  for (const auto& [name, test] :
       {NAMED(KernelMakesTheCpusTensors), NAMED(OnlyWhatTheModelSeesIsUploaded),
        NAMED(GraphsTracedOnTheCpuReadTheSame), NAMED(ThreadsGetTheirOwnPredictions),
        NAMED(ImagesForUsersAreTheCpusAtFullSize), NAMED(ErrorsNameTheirCause),
        NAMED(OutOfMemoryHalvesTheBatch)}) {
    try {
      std::printf("passed %s: %s\n", name, test(argv[1]).c_str());
    } catch (const std::exception& error) {
      std::printf("FAILED %s: %.1000s\n", name, error.what());
      ++failures;
    }
  }
  return failures > 0 ? 1 : 0;
}
