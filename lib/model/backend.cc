#include "model/backend.h"

#include "core/status.h"
#include "model/backends/libtorch.h"
#include "model/backends/opencv_dnn.h"

namespace viva {

absl::StatusOr<std::vector<Prediction>> Graph::Predict(std::span<const Picture> /*pictures*/,
                                                       const Pipeline& /*pipeline*/) const {
  return FunctionError("a graph of this format takes tensors, and no whole frames");
}

absl::StatusOr<GraphPtr> LoadGraph(const GraphFile& file, const LoadOptions& options) {
  for (const Backend* backend : {&LibTorchBackend(), &OpenCvBackend()}) {
    if (!backend->Supports(file.format)) continue;
    return Prefixed(backend->Load(file, options), "cannot load the graph ", file.path.string(),
                    ": ");
  }
  return FunctionError("no backend runs the format ", file.format);
}

}  // namespace viva
