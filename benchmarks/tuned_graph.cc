// Lends VIVA's graph, as it runs after loading, to the peers: torch.ops.viva_bench.run(file,
// images).

#include <torch/library.h>

#include <map>
#include <mutex>
#include <string>

#include "model/backends/torch_ops.h"

namespace {

const viva::TorchForward& Load(const std::string& file) {
  static std::mutex mutex;
  static std::map<std::string, viva::TorchForward> graphs;
  const std::scoped_lock lock(mutex);
  viva::TorchForward& graph = graphs[file];
  if (!graph) graph = viva::LoadTorchScript(file, at::kCPU);
  return graph;
}

}  // namespace

TORCH_LIBRARY(viva_bench, library) {
  library.def("run", [](const std::string& file, const at::Tensor& images) {
    return Load(file)({images});
  });
}
