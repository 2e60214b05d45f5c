#include "model/backends/libtorch/cuda/cuda_predictor.h"

#include <ATen/Context.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <condition_variable>
#include <mutex>
#include <string_view>

#include "model/backends/libtorch/cuda/resample_kernel.h"
#include "model/backends/libtorch/cuda/upload.h"

namespace viva {
namespace {

constexpr void* kDefaultStream = nullptr;
constexpr int kStreamsPerPool = 3;

at::Device GpuNumber(int index) { return {at::kCUDA, static_cast<c10::DeviceIndex>(index)}; }

at::Device ExistingGpu(int index) {
  const int count = at::hasCUDA() ? static_cast<int>(at::getNumGPUs()) : 0;
  TORCH_CHECK(index >= 0 && index < count, "there is no GPU number ", index, ": LibTorch sees ",
              count);
  return GpuNumber(index);
}

// TorchScript's interpreter keeps only the message of what it catches, and not the type.
bool IsOutOfMemory(const std::exception& error) {
  return std::string_view(error.what()).find("out of memory") != std::string_view::npos;
}

}  // namespace

// A few CUDA streams, each of which is lent to one thread at a time.
class CudaPredictor::StreamPool {
 public:
  // Makes a free stream the thread's current one, for a scope.
  class Lease {
   public:
    explicit Lease(StreamPool& pool) : pool_(pool), stream_(pool.Acquire()), guard_(stream_) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { pool_.Release(stream_); }

    void Wait() const { cuda::WaitFor(stream_.native_handle()); }

   private:
    StreamPool& pool_;
    c10::Stream stream_;
    c10::StreamGuard guard_;
  };

  explicit StreamPool(at::Device device) {
    const c10::impl::VirtualGuardImpl backend(device.type());
    for (int i = 0; i < kStreamsPerPool; ++i)
      free_.push_back(backend.getStreamFromGlobalPool(device));
  }

 private:
  c10::Stream Acquire() {
    std::unique_lock lock(mutex_);
    while (free_.empty()) freed_.wait(lock);
    const c10::Stream stream = free_.back();
    free_.pop_back();
    return stream;
  }

  void Release(c10::Stream stream) {
    const std::scoped_lock lock(mutex_);
    free_.push_back(stream);
    freed_.notify_one();
  }

  std::mutex mutex_;  // Guards `free_`.
  std::condition_variable freed_;
  std::vector<c10::Stream> free_;
};

CudaPredictor::CudaPredictor(const std::filesystem::path& file, int index)
    : device_(ExistingGpu(index)),
      forward_(LoadTorchScript(file, device_)),
      upload_streams_(std::make_unique<StreamPool>(device_)),
      inference_streams_(std::make_unique<StreamPool>(device_)) {}

CudaPredictor::~CudaPredictor() = default;

std::vector<Prediction> CudaPredictor::Predict(std::span<const Picture> pictures,
                                               const Pipeline& pipeline) {
  std::vector<Prediction> predictions;
  while (predictions.size() < pictures.size()) {
    const auto rest = pictures.subspan(predictions.size());
    const auto batch = rest.first(std::min(rest.size(), largest_batch_.load()));
    try {
      std::ranges::move(PredictBatch(batch, pipeline), std::back_inserter(predictions));
    } catch (const std::exception& error) {
      if (batch.size() == 1 || !IsOutOfMemory(error)) throw;
      largest_batch_ = std::min(largest_batch_.load(), batch.size() / 2);
    }
  }
  return predictions;
}

at::Tensor CudaPredictor::MakeInput(std::span<const Picture> pictures, const Preprocessing& how) {
  const cuda::Upload upload(pictures, how);
  const StreamPool::Lease stream(*upload_streams_);
  if (std::ranges::any_of(pictures, [](const Picture& x) { return x.planes.gpu.has_value(); }))
    cuda::WaitFor(kDefaultStream);
  at::Tensor images = upload.Preprocess(device_);
  stream.Wait();
  return images;
}

std::vector<Prediction> CudaPredictor::PredictBatch(std::span<const Picture> pictures,
                                                    const Pipeline& pipeline) {
  const c10::InferenceMode inference;
  const at::Tensor images = MakeInput(pictures, pipeline.preprocessing);
  const StreamPool::Lease stream(*inference_streams_);
  const at::Tensor reduced = RunAndReduce(forward_, images, pipeline.readout)
                                 .to(at::kCPU, at::kFloat, /*non_blocking=*/true);
  stream.Wait();
  return ToPredictions(reduced, pipeline.readout);
}

// The work is queued on default streams, which follow the decoder's writes and hold users' tensors.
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
