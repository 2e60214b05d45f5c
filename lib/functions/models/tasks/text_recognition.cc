#include "functions/models/tasks/text_recognition.h"

#include "functions/models/model_task.h"
#include "functions/scalar/min_score.h"
#include "vision/text_reader.h"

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
  ASSIGN_OR_RETURN(const GraphPtr graph, LoadGraph(package.main_graph()));
  const TextReader reader{graph, package.SettingsAs<TextReaderSettings>(), package.score_floor};
  return RowByRow([reader](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    const Value::Vector numbers = input.arguments[1].Get(row).As<Value::Vector>();
    std::vector<TextRegion> regions(numbers.size() / 8);
    for (std::size_t i = 0; i < 8 * regions.size(); ++i)
      regions[i / 8][i / 2 % 4][i % 2] = numbers[i];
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
          .bind = BindOcr,
          .builtin = kOcr,
          .default_models = {{"hf://PaddlePaddle/PP-OCRv6_small_rec_onnx",
                              "b8f84f0b80c529de40b4fbb3544b84fa7233a513"}}};
}

const bool kTextRecognitionRegistered = RegisterModelTask(8, TextRecognitionTask);

}  // namespace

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
