#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "core/model_runner.h"
#include "model/package.h"
#include "vision/face.h"

namespace viva {

// A loaded graph, of either format, that turns the crop of a face into `outputs` numbers.
// Thread-safe.
class FaceNetwork {
 public:
  static absl::StatusOr<FaceNetwork> Load(const Graph& graph, const FaceCrop& crop, int outputs);

  // The numbers of each face. Faces run one at a time, so none depends on its neighbours.
  absl::StatusOr<std::vector<std::vector<float>>> Run(const Frame& frame,
                                                      std::span<const Face> faces) const;

 private:
  FaceNetwork(std::shared_ptr<ModelRunner> runner, const FaceCrop& crop, int outputs)
      : runner_(std::move(runner)), crop_(crop), outputs_(outputs) {}

  std::shared_ptr<ModelRunner> runner_;
  FaceCrop crop_;
  int outputs_;
};

}  // namespace viva
