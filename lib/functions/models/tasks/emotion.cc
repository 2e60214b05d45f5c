#include "functions/models/faces.h"
#include "functions/models/model_task.h"
#include "functions/scalar/min_score.h"
#include "model/postprocess.h"
#include "vision/face_network.h"

namespace viva {
namespace {

// Queries name these labels, so they are the same for every model.
constexpr auto kEmotions = std::to_array<std::string_view>(
    {"angry", "disgust", "fearful", "happy", "neutral", "sad", "surprised"});

struct EmotionSettings {
  FaceCrop crop;
  Scoring scoring = Scoring::kSoftmax;
};

manifest::TaskFields ReadEmotionManifest(const manifest::Json& json) {
  const EmotionSettings settings{manifest::ReadFaceCrop(json), manifest::ReadScoring(json)};
  std::vector<std::string> labels = manifest::ReadLabels(json);
  for (const std::string& label : labels) {
    manifest::Require(std::ranges::count(kEmotions, label) != 0, "labels must be among ",
                      absl::StrJoin(kEmotions, ", "), ", and \"", label, "\" is not");
  }
  return {settings, std::move(labels)};
}

// (image, faces) -> DETECTIONS: the likeliest emotion of each face, with its box.
absl::StatusOr<LoadedModel> LoadEmotionModel(const ModelPackage& package, const Gpus&) {
  const auto& settings = package.SettingsAs<EmotionSettings>();
  ASSIGN_OR_RETURN(const GraphPtr graph, LoadGraph(package.main_graph()));
  const FaceNetwork network{graph, settings.crop, static_cast<int>(package.labels.size())};
  return RowByRow([network, scoring = settings.scoring, labels = package.labels](
                      const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    const std::vector<Face> faces = UnpackFaces(input.arguments[1], row);
    ASSIGN_OR_RETURN(const auto logits, network.Run(*input.frames[row], faces));
    std::vector<Detection> emotions;
    for (std::size_t i = 0; i < faces.size(); ++i) {
      const std::vector<float> scores = Scores(logits[i], scoring);
      const auto best = std::ranges::max_element(scores);
      emotions.push_back({labels[best - scores.begin()], *best, Clipped(faces[i].box)});
    }
    return Value(emotions);
  });
}

// `name(image [, faces] [, min_score => x])`
absl::StatusOr<ExprPtr> BindEmotions(const ModelEntry& model, CallSite site,
                                     const ModelContext& context) {
  ASSIGN_OR_RETURN(const auto least, TakeThreshold("min_score", model, site));
  ASSIGN_OR_RETURN(const ExprList args,
                   ModelArguments(site, {{"image", Type::Image()}, {"faces", Type::Detections()}},
                                  {"min_score"}));
  ASSIGN_OR_RETURN(const ModelEntry detector, context.model_for(kFaceDetection));
  ASSIGN_OR_RETURN(const ExprPtr found, context.Call(detector, {args[0]}));
  ASSIGN_OR_RETURN(const ExprPtr emotions, context.Call(model, {args[0], found}));
  const ExprPtr faces = args[1] ? args[1] : MinScoreExpr(FaceBoxesExpr(found), detector.min_score);
  return MinScoreExpr(EmotionsOfExpr(emotions, faces), least.value_or(model.score_floor));
}

ModelTask EmotionTask() {
  return {.name = "emotion",
          .schema = {{kOnnx, kTorchScript}, ReadEmotionManifest},
          .function = {{{"image", Type::Image()}, {"faces", Type::Vector()}},
                       Type::Detections(),
                       LoadEmotionModel},
          .bind = BindEmotions,
          .has_labels = true,
          .builtin = "emotion_detection",
          .default_models = {{"hf://opencv/facial_expression_recognition",
                              "b473270576eabddaacffd08adb4bed27b3fc54e6"}}};
}

const bool kEmotionRegistered = RegisterModelTask(5, EmotionTask);

}  // namespace
}  // namespace viva
