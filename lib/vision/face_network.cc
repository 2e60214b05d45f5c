#include "vision/face_network.h"

#include "core/status.h"
#include "model/postprocess.h"
#include "model/torchscript.h"
#include "vision/face_crop.h"
#include "vision/onnx.h"

namespace viva {

absl::StatusOr<FaceNetwork> FaceNetwork::Load(const Graph& graph, const FaceCrop& crop,
                                              int outputs) {
  ASSIGN_OR_RETURN(auto runner, graph.format == Graph::Format::kOnnx ? LoadOnnx(graph)
                                                                     : LoadTorchScript(graph.file));
  return FaceNetwork(std::move(runner), crop, outputs);
}

absl::StatusOr<std::vector<std::vector<float>>> FaceNetwork::Run(
    const Frame& frame, std::span<const Face> faces) const {
  std::vector<std::vector<float>> results;
  if (faces.empty()) return results;
  ASSIGN_OR_RETURN(const Image image, frame.ToImage());
  for (const Face& face : faces) {
    ASSIGN_OR_RETURN(std::vector<float> input, CropFace(image, face, crop_));
    ASSIGN_OR_RETURN(auto outputs, runner_->Run(input, 1, crop_.size.height, crop_.size.width));
    RETURN_IF_ERROR(CheckOutput(outputs, 0, {1, outputs_}));
    results.push_back(std::move(outputs[0].values));
  }
  return results;
}

}  // namespace viva
