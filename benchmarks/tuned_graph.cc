// Lends VIVA's graph, as it runs after loading, to the peers: torch.ops.viva_bench.run(file,
// images).

#include <torch/library.h>

#include <map>
#include <mutex>
#include <string>

#include "model/torch_graph.h"

namespace {

const viva::TorchGraph& Load(const std::string& file) {
  static std::mutex mutex;
  static std::map<std::string, viva::TorchGraph> graphs;
  const std::scoped_lock lock(mutex);
  return graphs.try_emplace(file, file, at::kCPU).first->second;
}

}  // namespace

TORCH_LIBRARY(viva_bench, library) {
  library.def("run",
              [](const std::string& file, const at::Tensor& images) { return Load(file)(images); });
}
