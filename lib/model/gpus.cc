#include "model/gpus.h"

#include <ATen/Context.h>
#include <re2/re2.h>

#include <set>

#include "core/mutex.h"
#include "core/status.h"
#include "model/backends/cuda/cuda_predictor.h"
#include "model/backends/cuda/resample_kernel.h"
#include "model/backends/known_answer.h"
#include "model/backends/libtorch.h"

namespace viva {
namespace {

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

// Returns "" if there is a GPU to use.
std::string_view WhyNoGpu() {
  if (!at::detail::getCUDAHooks().isBuilt())
    return "its PyTorch is for the CPU alone, and environment-cuda.yml has one for CUDA";
  if (!cuda::kIsBuilt) return "it was built without nvcc";
  return at::hasCUDA() ? "" : "CUDA finds none; see nvidia-smi and CUDA_VISIBLE_DEVICES";
}

// A failure is not remembered, since it may be a passing lack of memory.
absl::Status TestOnce(const Gpu& gpu) {
  static Mutex mutex;
  static std::set<int> passed;
  const MutexLock lock(mutex);
  if (passed.contains(gpu.index())) return absl::OkStatus();
  RETURN_IF_ERROR(RunKnownAnswerTest(
      [&](const GraphFile& file) { return LoadGraph(file, {.gpus = {gpu.index()}}); }));
  passed.insert(gpu.index());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Gpus> ChooseGpus(const DatabaseOptions& options) {
  const std::string& device = options.device;
  std::string kind;
  std::string number;
  if (!RE2::FullMatch(device, R"(auto|cpu|(cuda)(?::(\d{1,3}))?)", &kind, &number))
    return QueryError(R"(device must be "auto", "cpu", "cuda" or one like "cuda:0", not ")", device,
                      "\"");
  if (device == "cpu") return Gpus();
  if (const std::string_view reason = WhyNoGpu(); !reason.empty()) {
    if (kind.empty()) return Gpus();
    return QueryError("device \"", device, "\" needs a GPU, and VIVA can use none: ", reason);
  }
  const int count = static_cast<int>(at::getNumGPUs());
  const auto only = number.empty() ? std::nullopt : std::optional(std::stoi(number));
  if (only >= count) return QueryError("there is no device \"", device, "\": CUDA finds ", count);
  Gpus gpus;
  for (int index = 0; index < count; ++index) {
    if (index == only.value_or(index)) gpus.push_back(std::make_shared<CudaGpu>(index));
  }
  if (!kind.empty()) return gpus;
  return KeepPassing(std::move(gpus), TestOnce, [&](std::string_view why) {
    if (options.log) options.log(LogLevel::kInfo, why);
  });
}

}  // namespace viva
