#include "core/vectors.h"
#include "functions/models/faces.h"
#include "functions/models/model_task.h"
#include "vision/face_network.h"

namespace viva {
namespace {

manifest::TaskFields ReadFaceRecognitionManifest(const manifest::Json& json) {
  manifest::RequireDefaultThreshold(json);
  return {FaceNetwork{
      .crop = manifest::ReadFaceCrop(json),
      .output_size = manifest::InRange(json, "dimensions", 1, manifest::kMaxDimensions)}};
}

// (image, faces) -> VECTOR: the unit embedding of each face, end to end.
absl::StatusOr<LoadedModel> LoadFaceRecognizer(const ModelPackage& package, const Gpus&) {
  auto network = package.SettingsAs<FaceNetwork>();
  ASSIGN_OR_RETURN(network.graph, LoadGraph(package.main_graph()));
  return RowByRow([network](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    ASSIGN_OR_RETURN(const auto embeddings,
                     network.Run(*input.frames[row], UnpackFaces(input.arguments[1], row)));
    Value::Vector units;
    for (const std::vector<float>& embedding : embeddings)
      std::ranges::copy(Unit(embedding), std::back_inserter(units));
    return units;
  });
}

ModelTask FaceRecognitionTask() {
  return {.name = kFaceRecognitionTask,
          .schema = {{kOnnx, kTorchScript}, ReadFaceRecognitionManifest},
          .function = {{{"image", Type::Image()}, {"faces", Type::Vector()}},
                       Type::Vector(),
                       LoadFaceRecognizer},
          .bind = BindFaces,
          .builtin = kFaceRecognition,
          .default_models = {
              {"hf://opencv/face_recognition_sface", "3d7082438a6e4551e840c9b2bb60b71e8da4b524"}}};
}

const bool kFaceRecognitionRegistered = RegisterModelTask(4, FaceRecognitionTask);

}  // namespace
}  // namespace viva
