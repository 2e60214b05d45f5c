#include "model/backends/libtorch.h"

#include <dlfcn.h>

#include "core/status.h"

namespace viva {

absl::StatusOr<const LibTorch*> LoadLibTorch() {
  static const auto* const kLoaded = new auto([]() -> absl::StatusOr<const LibTorch*> {
    // It lies beside our own library, whose run path has $ORIGIN.
    void* library = dlopen("libviva_torch.so", RTLD_NOW | RTLD_LOCAL);
    void* entry = library ? dlsym(library, "VivaLibTorch") : nullptr;
    if (entry) return reinterpret_cast<decltype(&VivaLibTorch)>(entry)();
    return FunctionError("TorchScript and GPUs need PyTorch, and a VIVA that was built with it (",
                         dlerror(), ")");
  }());
  return *kLoaded;
}

}  // namespace viva
