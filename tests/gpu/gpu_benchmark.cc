// Measures the figures of docs/gpu.md. Usage: gpu_benchmark GRAPHS_FOLDER

#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <functional>
#include <thread>

#include "model/backends/libtorch/cuda/cuda_predictor.h"
#include "model/backends/libtorch/cuda/upload.h"
#include "model/backends/libtorch/torch_ops.h"
#include "pictures.h"

namespace viva {
namespace {

constexpr int kRounds = 5;
constexpr int kWorkers = 12;

struct Contender {
  int threads;
  std::function<void(int thread)> batch;  // It may return with its work still queued.
};

double BatchesASecond(const Contender& contender) {
  using Clock = std::chrono::steady_clock;
  const c10::impl::VirtualGuardImpl backend(at::kCUDA);
  static const std::vector<c10::Stream> kStreams = [&] {
    std::vector<c10::Stream> streams;
    for (int i = 0; i < kWorkers; ++i) streams.push_back(backend.getStreamFromGlobalPool(kGpu));
    return streams;
  }();
  Clock::time_point start;
  std::barrier warm(contender.threads, [&]() noexcept { start = Clock::now(); });
  std::atomic<int> batches = 0;
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < contender.threads; ++thread) {
    threads.emplace_back([&, thread] {
      const c10::InferenceMode inference;
      const c10::StreamGuard own(kStreams[thread]);
      for (int i = 0; i < 3; ++i) contender.batch(thread);
      kStreams[thread].synchronize();
      warm.arrive_and_wait();
      for (; Clock::now() - start < std::chrono::milliseconds(500); ++batches)
        contender.batch(thread);
      kStreams[thread].synchronize();
    });
  }
  threads.clear();
  return batches / std::chrono::duration<double>(Clock::now() - start).count();
}

// Each one's median of frames a second, from rounds in which they take turns.
std::vector<double> Race(int batch, const std::vector<Contender>& contenders) {
  std::vector<std::array<double, kRounds>> rates(contenders.size());
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i)
      rates[i][round] = batch * BatchesASecond(contenders[i]);
  }
  std::vector<double> medians;
  for (auto& own : rates) {
    std::ranges::sort(own);
    medians.push_back(own[kRounds / 2]);
  }
  return medians;
}

// The kernel's steps in PyTorch's operators, on a whole batch of NV12 or P010 at a time.
class Operators {
 public:
  Operators(const std::vector<Surface>& surfaces, const Preprocessing& how)
      : how_(how), shown_(surfaces[0].picture.shown) {
    const auto stack = [&](int plane, int step) {
      std::vector<at::Tensor> planes;
      for (const Surface& surface : surfaces) planes.push_back(surface.tensors[plane]);
      return at::stack(planes).narrow(2, 0, shown_.width / step).to(kGpu).permute({0, 3, 1, 2});
    };
    luma_ = stack(0, 1);
    chroma_ = stack(1, 2);
    const ColourMatrix& to_rgb = surfaces[0].picture.planes.to_rgb;
    const at::Tensor matrix =
        at::stack({OnGpu(to_rgb[0]), OnGpu(to_rgb[1]), OnGpu(to_rgb[2])}, 1) * 255;
    for (const at::Tensor& column : matrix.unbind()) colour_.push_back(column.view({3, 1, 1}));
    scale_ = (OnGpu(how.deviation) * 255).reciprocal().view({3, 1, 1});
    shift_ = (-OnGpu(how.mean) / OnGpu(how.deviation)).view({3, 1, 1});
  }

  // As most code does it.
  at::Tensor ConvertThenResize() const {
    const at::Tensor chroma =
        at::upsample_nearest2d(chroma_.to(at::kFloat), {shown_.height, shown_.width});
    return Normalise(Resize(ToRgb(luma_.to(at::kFloat), chroma)));
  }

  // As the kernel does it.
  at::Tensor ResizeThenConvert() const {
    return Normalise(ToRgb(Resize(luma_.to(at::kFloat)), Resize(chroma_.to(at::kFloat))));
  }

 private:
  static at::Tensor OnGpu(at::ArrayRef<float> values) { return at::tensor(values).to(kGpu); }

  at::Tensor ToRgb(const at::Tensor& luma, const at::Tensor& chroma) const {
    return at::addcmul(colour_[3], luma, colour_[0])
        .addcmul_(chroma.narrow(1, 0, 1), colour_[1])
        .addcmul_(chroma.narrow(1, 1, 1), colour_[2]);
  }

  at::Tensor Resize(const at::Tensor& planes) const {
    const auto [width, height] = how_.Resized(shown_);
    const at::Tensor whole = how_.filter == Filter::kBicubic
                                 ? at::_upsample_bicubic2d_aa(planes, {height, width}, false)
                                 : at::_upsample_bilinear2d_aa(planes, {height, width}, false);
    const Box box = how_.Visible(shown_);
    return whole.narrow(2, std::lround(box.y1 * height), how_.InputSize(shown_).height)
        .narrow(3, std::lround(box.x1 * width), how_.InputSize(shown_).width);
  }

  at::Tensor Normalise(const at::Tensor& levels) const {
    return at::addcmul(shift_, levels.round().clamp_(0, 255), scale_).permute({0, 2, 3, 1});
  }

  Preprocessing how_;
  Size shown_;
  at::Tensor luma_;
  at::Tensor chroma_;
  std::vector<at::Tensor> colour_;
  at::Tensor scale_;
  at::Tensor shift_;
};

void RacePreprocessing(const Layout& layout, Size stored, const Preprocessing& how) {
  constexpr int kBatch = 64;  // More bytes than the GPU's cache holds.
  std::vector<Surface> surfaces = MakeSurfaces(kBatch, layout, stored);
  const Operators operators(surfaces, how);
  for (Surface& surface : surfaces) surface = surface.CopyTo(kGpu);
  const std::vector<Picture> pictures = PicturesOf(surfaces);
  const auto kernel = [&] { return cuda::Upload(pictures, how).Preprocess(kGpu); };
  const auto apart = LevelsApart(kernel(), operators.ResizeThenConvert(), how).max().item<double>();
  TORCH_CHECK(apart < 1.001, "the kernel and the operators are ", apart, " levels apart");

  const std::vector<double> rates =
      Race(kBatch, {{1, [&](int) { kernel(); }},
                    {1, [&](int) { operators.ResizeThenConvert(); }},
                    {1, [&](int) { operators.ConvertThenResize(); }}});
  const Size input = how.InputSize(stored);
  std::printf("| %dp %s to %d x %d | %.0f | %.0f | %.0f | %.1f |\n", stored.height, layout.name,
              input.width, input.height, rates[0], rates[1], rates[2],
              rates[0] / std::max(rates[1], rates[2]));
}

void RaceModel(const std::filesystem::path& file, const Pipeline& pipeline, int batch) {
  if (!std::filesystem::exists(file)) return;
  std::vector<std::vector<Surface>> surfaces;  // Each worker's own, so that no cache holds them.
  surfaces.push_back(MakeSurfaces(batch, kI420, {1280, 720}));
  while (surfaces.size() < kWorkers) {
    std::vector<Surface> copies;
    for (const Surface& surface : surfaces[0]) copies.push_back(surface.CopyTo(at::kCPU));
    surfaces.push_back(std::move(copies));
  }
  const at::Tensor input = cuda::Upload(PicturesOf(surfaces[0]), pipeline.preprocessing)
                               .Preprocess(kGpu)
                               .permute({0, 3, 1, 2});
  const TorchForward graph = LoadTorchScript(file, kGpu);
  CudaPredictor predictor(file, 0);
  const auto alone = [&](int) { graph({input}); };
  const auto upload = [&](int thread) {
    cuda::Upload(PicturesOf(surfaces[thread]), pipeline.preprocessing).Preprocess(kGpu).sum().cpu();
  };
  const auto whole = [&](int thread) { predictor.Predict(PicturesOf(surfaces[thread]), pipeline); };
  const std::vector<double> rates =
      Race(batch, {{kWorkers, whole}, {1, alone}, {3, alone}, {kWorkers, upload}});
  std::printf("| %s, batches of %d | %.0f | %.0f | %.0f | %.0f%% | %.0f |\n", file.stem().c_str(),
              batch, rates[0], rates[1], rates[2], 100 * rates[0] / std::max(rates[1], rates[2]),
              rates[3]);
}

}  // namespace
}  // namespace viva

int main(int argc, char** argv) {
  using namespace viva;
  TORCH_CHECK(argc == 2, "name the folder that make_graphs.py wrote");
  std::puts(
      "| Frames a second | Kernel | Operators, resize first | Convert first | Times the faster |");
  RacePreprocessing(kNv12, {1280, 720}, kForResNet);
  RacePreprocessing(kNv12, {1280, 720}, kForDetr);
  RacePreprocessing(kNv12, {1920, 1080}, kForDetr);
  RacePreprocessing(kP010, {1920, 1080}, kForResNet);

  const std::filesystem::path graphs = argv[1];
  const Readout classes{Readout::Kind::kClasses, Scoring::kSoftmax, 1000};
  std::puts(
      "\n| Frames a second | From host YUV | Model alone | On 3 streams | Share of the faster | "
      "Upload alone |");
  RaceModel(graphs / "resnet18.pt", {kForResNet, classes}, 64);
  RaceModel(graphs / "resnet50.pt", {kForResNet, classes}, 64);
  RaceModel(graphs / "detr.pt", {kForDetr, {Readout::Kind::kObjects, Scoring::kSoftmax, 91}}, 8);
}
