#include "functions/models/faces.h"
#include "functions/models/model_task.h"
#include "vision/face_detector.h"

namespace viva {
namespace {

manifest::TaskFields ReadFaceDetectionManifest(const manifest::Json& json) {
  using manifest::InRange;
  manifest::RequireDefaultThreshold(json);
  InRange(json.at("thresholds"), "floor", 0.1, 1.0);  // Lower, and every frame is full of faces.
  return {FaceDetectorSettings{
      InRange(json.at("preprocessing"), "max_long_side", 32, manifest::kMaxInputSide),
      InRange(json, "max_overlap", 0.0, 1.0)}};
}

// (image) -> VECTOR: see PackFaces. Given a second argument, the detector looks at every scale.
absl::StatusOr<LoadedModel> LoadFaceDetector(const ModelPackage& package, const Gpus&) {
  const auto& settings = package.SettingsAs<FaceDetectorSettings>();
  ASSIGN_OR_RETURN(GraphPtr graph, LoadGraph(package.main_graph()));
  ASSIGN_OR_RETURN(const YuNet network,
                   YuNet::Of(std::move(graph), package.score_floor, settings.max_overlap));
  if (const auto size = network.fixed_size();
      size && std::min(size->width, size->height) < settings.max_long_side) {
    return FunctionError("its graph takes only ", size->width, " x ", size->height,
                         " pixels, which is less than max_long_side");
  }
  const FaceDetector detector{network, settings};
  return RowByRow([detector](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    ASSIGN_OR_RETURN(const std::vector<Face> faces,
                     input.arguments.size() > 1 ? detector.FindAtEveryScale(*input.frames[row])
                                                : detector.Find(*input.frames[row]));
    return PackFaces(faces);
  });
}

ModelTask FaceDetectionTask() {
  return {.name = kFaceDetectionTask,
          .schema = {{kOnnx}, ReadFaceDetectionManifest},
          .function = {{{"image", Type::Image()}}, Type::Vector(), LoadFaceDetector},
          .bind = BindFaces,
          .builtin = kFaceDetection,
          .default_models = {
              {"hf://opencv/face_detection_yunet", "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310"}}};
}

const bool kFaceDetectionRegistered = RegisterModelTask(3, FaceDetectionTask);

}  // namespace
}  // namespace viva
