#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "functions/models/model_library.h"
#include "model/package.h"

namespace viva {

// Finds out what a model's main graph is given for a frame, by having the model's own task prepare
// it. So the inputs are exactly those of a query, whether whole frames, faces or lines of text.
class InputRecorder {
 public:
  static absl::StatusOr<InputRecorder> Load(ModelPackage package, const ModelFunctionSpec& spec);

  // The graph's first `most` inputs for the frame. `regions` are the faces or the lines that
  // another model found in it, as one row, if this model takes such.
  absl::StatusOr<std::vector<Tensor>> Record(const FramePtr& frame, const Column* regions,
                                             std::size_t most);

 private:
  struct Recording {
    std::size_t most = 0;  // While it is 0, the graph runs unobserved.
    std::vector<Tensor> inputs;
  };

  std::shared_ptr<Recording> recording_ = std::make_shared<Recording>();
  LoadedModel model_;
  LoadedEncoder encoder_;  // If set, it runs the main graph, and `model_` is not loaded.
};

}  // namespace viva
