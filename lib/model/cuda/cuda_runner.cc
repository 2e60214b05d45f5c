#include "model/cuda/cuda_runner.h"

#include <ATen/Context.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <atomic>
#include <condition_variable>
#include <limits>
#include <mutex>
#include <string_view>

#include "model/cuda/resample_kernel.h"
#include "model/cuda/upload.h"
#include "model/torch_graph.h"

namespace viva {
namespace {

constexpr void* kDefaultStream = nullptr;

at::Device GpuNumber(int index) { return {at::kCUDA, static_cast<c10::DeviceIndex>(index)}; }

// A few streams that threads take turns on.
class Lanes {
 public:
  class Turn {
   public:
    explicit Turn(Lanes& lanes) : lanes_(lanes), stream_(lanes.Take()), guard_(stream_) {}
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { lanes_.Give(stream_); }

    void Wait() const { cuda::WaitFor(stream_.native_handle()); }

   private:
    Lanes& lanes_;
    c10::Stream stream_;
    c10::StreamGuard guard_;
  };

  Lanes(at::Device device, int count) {
    const c10::impl::VirtualGuardImpl backend(device.type());
    for (int i = 0; i < count; ++i) free_.push_back(backend.getStreamFromGlobalPool(device));
  }

 private:
  c10::Stream Take() {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [&] { return !free_.empty(); });
    const c10::Stream stream = free_.back();
    free_.pop_back();
    return stream;
  }

  void Give(c10::Stream stream) {
    const std::scoped_lock lock(mutex_);
    free_.push_back(stream);
    freed_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable freed_;
  std::vector<c10::Stream> free_;
};

// TorchScript's interpreter keeps only the words of what it catches.
bool IsOutOfMemory(const std::exception& error) {
  return std::string_view(error.what()).find("out of memory") != std::string_view::npos;
}

class CudaRunner final : public ImageRunner {
 public:
  CudaRunner(const Spec& spec, at::Device device)
      : spec_(spec), device_(device), graph_(TorchGraph(spec.graph, device)) {}

  std::vector<Reading> Run(std::span<const Picture> pictures) override {
    std::vector<Reading> readings;
    while (readings.size() < pictures.size()) {
      const auto rest = pictures.subspan(readings.size());
      const auto batch = rest.first(std::min(rest.size(), largest_batch_.load()));
      try {
        std::ranges::move(RunAtOnce(batch), std::back_inserter(readings));
      } catch (const std::exception& error) {
        if (batch.size() == 1 || !IsOutOfMemory(error)) throw;
        largest_batch_ = std::min(largest_batch_.load(), batch.size() / 2);
      }
    }
    return readings;
  }

 private:
  at::Tensor MakeInput(std::span<const Picture> pictures) {
    const cuda::Upload upload(pictures, spec_.preprocessing);
    const Lanes::Turn turn(uploading_);
    if (std::ranges::any_of(pictures, [](const Picture& x) { return x.planes.gpu.has_value(); }))
      cuda::WaitFor(kDefaultStream);
    at::Tensor images = upload.Preprocess(device_);
    turn.Wait();
    return images;
  }

  std::vector<Reading> RunAtOnce(std::span<const Picture> pictures) {
    const c10::InferenceMode inference;
    const at::Tensor images = MakeInput(pictures);
    const Lanes::Turn turn(inferring_);
    const at::Tensor reduced =
        RunAndReduce(graph_, images, spec_.readout).to(at::kCPU, at::kFloat, /*non_blocking=*/true);
    turn.Wait();
    return ToReadings(reduced, spec_.readout);
  }

  Spec spec_;
  at::Device device_;
  ImageGraph graph_;
  // Batches that shared the GPU end together, so on the same lanes they would then all upload while
  // it idled. Inference has few lanes, since each holds a batch's worth of the device's memory.
  Lanes uploading_{device_, 3};
  Lanes inferring_{device_, 3};
  std::atomic<std::size_t> largest_batch_ = std::numeric_limits<std::size_t>::max();
};

}  // namespace

std::unique_ptr<ImageRunner> LoadOnCuda(const ImageRunner::Spec& spec, int index) {
  const int count = at::hasCUDA() ? static_cast<int>(at::getNumGPUs()) : 0;
  TORCH_CHECK(index >= 0 && index < count, "there is no GPU number ", index, ": LibTorch sees ",
              count);
  return std::make_unique<CudaRunner>(spec, GpuNumber(index));
}

// All of it is on default streams: after the decoder's writes, and where a user's tensors live.
std::shared_ptr<std::uint8_t> ToRgbOnCuda(const Picture& picture, int index) {
  constexpr float kLevel = 1.0F / 255;
  const cuda::Upload upload({&picture, 1},
                            {.stretch = picture.shown, .deviation = {kLevel, kLevel, kLevel}});
  const at::Device holder = GpuNumber(picture.planes.gpu.value_or(index));
  const auto pixels = std::make_shared<at::Tensor>();
  const c10::DeviceGuard guard(holder);
  *pixels = upload.Preprocess(holder).round_().to(at::kByte).to(GpuNumber(index));
  cuda::WaitFor(kDefaultStream);
  return {pixels, pixels->mutable_data_ptr<std::uint8_t>()};
}

void WithCudaContext(int index, const std::function<void()>& body) {
  const c10::DeviceGuard guard(GpuNumber(index));
  cuda::WaitFor(kDefaultStream);  // A thread has no context until it first uses the runtime.
  body();
}

}  // namespace viva
