#include "model/gpus.h"

#include <dlfcn.h>
#include <re2/re2.h>

#include <set>

#include "core/mutex.h"
#include "core/status.h"
#include "model/backends/known_answer.h"
#include "model/backends/libtorch.h"

namespace viva {
namespace {

// Asks NVIDIA's driver itself, so that a machine with no GPU never loads LibTorch to learn that.
bool DriverShowsGpu() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (!driver) return false;
  const auto start = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  const auto count = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDeviceGetCount"));
  int gpus = 0;
  return start && count && start(0) == 0 && count(&gpus) == 0 && gpus > 0;
}

absl::StatusOr<Gpus> EveryGpu() {
  if (!DriverShowsGpu())
    return FunctionError("NVIDIA's driver shows none; see nvidia-smi and CUDA_VISIBLE_DEVICES");
  ASSIGN_OR_RETURN(const LibTorch* torch, LoadLibTorch());
  return torch->FindGpus();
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
  absl::StatusOr<Gpus> gpus = EveryGpu();
  if (!gpus.ok()) {
    if (kind.empty()) return Gpus();
    return QueryError("device \"", device,
                      "\" needs a GPU, and VIVA can use none: ", gpus.status().message());
  }
  if (!number.empty()) {
    const std::size_t only = std::stoi(number);
    if (only < gpus->size()) return Gpus{(*gpus)[only]};
    return QueryError("there is no device \"", device, "\": CUDA finds ", gpus->size());
  }
  if (!kind.empty()) return gpus;
  return KeepPassing(*std::move(gpus), TestOnce, [&](std::string_view why) {
    if (options.log) options.log(LogLevel::kInfo, why);
  });
}

}  // namespace viva
