#include "functions/models/tasks/text_recognition.h"

#include "functions/models/model_task.h"
#include "functions/models/plates.h"
#include "functions/scalar/min_score.h"

namespace viva {
namespace {

constexpr std::string_view kTextRecognitionTask = "text_recognition";

manifest::TaskFields ReadTextRecognitionManifest(const manifest::Json& json) {
  const manifest::Json& input = json.at("preprocessing");
  return {TextReaderSettings{manifest::InRange(input, "height", 8, 256),
                             manifest::InRange(input, "min_width", 8, manifest::kMaxInputSide),
                             manifest::ReadLabels(json)}};
}

// (image, regions) -> DETECTIONS
absl::StatusOr<LoadedModel> LoadTextReader(const ModelPackage& package, const Gpus&) {
  ASSIGN_OR_RETURN(const TextReader reader, TextReaderOf(package));
  return RowByRow([reader](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    const std::vector<TextRegion> regions = RegionsIn(input.arguments[1].Get(row));
    ASSIGN_OR_RETURN(const std::vector<Detection> lines, reader.Read(*input.frames[row], regions));
    return Value(lines);
  });
}

ModelTask TextRecognitionTask() {
  return {.name = kTextRecognitionTask,
          .schema = {{kOnnx}, ReadTextRecognitionManifest},
          .function = {{{"image", Type::Image()}, {"regions", Type::Vector()}},
                       Type::Detections(),
                       LoadTextReader},
          .other_functions = {PlateReaderSpec()},
          .bind = BindOcr,
          .builtin = kOcr,
          .default_models = {{"hf://PaddlePaddle/PP-OCRv6_small_rec_onnx",
                              "b8f84f0b80c529de40b4fbb3544b84fa7233a513"}}};
}

const bool kTextRecognitionRegistered = RegisterModelTask(8, TextRecognitionTask);

}  // namespace

absl::StatusOr<TextReader> TextReaderOf(const ModelPackage& package) {
  ASSIGN_OR_RETURN(const GraphPtr graph, LoadGraph(package.main_graph()));
  return TextReader{graph, package.SettingsAs<TextReaderSettings>(), package.score_floor};
}

std::vector<TextRegion> RegionsIn(const Value& corners) {
  const auto& numbers = corners.As<Value::Vector>();
  std::vector<TextRegion> regions(numbers.size() / 8);
  for (std::size_t i = 0; i < 8 * regions.size(); ++i)
    regions[i / 8][i / 2 % 4][i % 2] = numbers[i];
  return regions;
}

absl::StatusOr<ExprPtr> BindOcr(const ModelEntry& model, CallSite site,
                                const ModelContext& context) {
  const bool reads = model.task == kTextRecognitionTask;
  ASSIGN_OR_RETURN(const ModelEntry finder, reads ? context.model_for(kTextDetection) : model);
  ASSIGN_OR_RETURN(const ModelEntry reader, reads ? model : context.model_for(kOcr));
  ASSIGN_OR_RETURN(const auto least, TakeThreshold("min_score", reader, site));
  ASSIGN_OR_RETURN(const ExprList args,
                   ModelArguments(site, {{"image", Type::Image()}}, {"min_score"}));
  ASSIGN_OR_RETURN(const ExprPtr regions, context.Call(finder, args));
  ASSIGN_OR_RETURN(const ExprPtr lines, context.Call(reader, {args[0], regions}));
  return MinScoreExpr(lines, least.value_or(reader.score_floor));
}

}  // namespace viva
