#include "model/backends/optimized_graphs.h"

#include <fstream>
#include <string>

#include "core/cache_folder.h"
#include "core/digest.h"
#include "model/backends/onnx_runtime.h"
#include "model/file_hash.h"

namespace viva {
namespace {

constexpr std::uintmax_t kLargestOptimizedWeights = 256 << 20;

// Linux's line of the processor's instructions, on which the layout of weights depends.
std::string ProcessorFeatures() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("flags") || line.starts_with("Features")) return line;
  }
  return "";
}

}  // namespace

std::optional<std::filesystem::path> OptimizedGraphFolder(const GraphFile& file) {
  static const std::string kFeatures = ProcessorFeatures();
  const std::filesystem::path package = file.path.parent_path();
  if (kFeatures.empty() || file.weights.empty() ||
      package.parent_path() != CacheFolder() / "models" ||
      file_size(file.weights) > kLargestOptimizedWeights)
    return std::nullopt;
  Hasher key;
  key.Add(HashModelFile(file.path)).Add(HashModelFile(file.weights));
  key.Add(OnnxRuntimeVersion()).Add(kFeatures);
  return CacheFolder() / "optimized" / key.FinishHex().substr(0, 32);
}

}  // namespace viva
