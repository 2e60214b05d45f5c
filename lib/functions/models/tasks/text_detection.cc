#include "functions/models/model_task.h"
#include "functions/models/tasks/text_recognition.h"
#include "vision/text_finder.h"

namespace viva {
namespace {

manifest::TaskFields ReadTextDetectionManifest(const manifest::Json& json) {
  using manifest::InRange;
  const manifest::Json& input = json.at("preprocessing");
  TextFinderSettings settings{InRange(input, "max_long_side", 32, manifest::kMaxInputSide),
                              InRange(json, "pixel_threshold", 0.0, 1.0),
                              InRange(json, "growth", 0.0, 10.0)};
  settings.mean = input.value("mean", settings.mean);
  settings.deviation = input.value("std", settings.deviation);
  manifest::Require(std::ranges::min(settings.deviation) > 0, "std must be positive");
  return {settings};
}

// (image) -> VECTOR: the corners of each TextRegion.
absl::StatusOr<LoadedModel> LoadTextFinder(const ModelPackage& package, const Gpus&) {
  ASSIGN_OR_RETURN(const GraphPtr graph, LoadGraph(package.main_graph()));
  const TextFinder finder{graph, package.SettingsAs<TextFinderSettings>(), package.score_floor};
  return RowByRow([finder](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    ASSIGN_OR_RETURN(const std::vector<TextRegion> regions, finder.Find(*input.frames[row]));
    Value::Vector numbers;
    for (const TextRegion& region : regions) {
      for (const auto& [x, y] : region) numbers.insert(numbers.end(), {x, y});
    }
    return numbers;
  });
}

ModelTask TextDetectionTask() {
  return {.name = "text_detection",
          .schema = {{kOnnx}, ReadTextDetectionManifest},
          .function = {{{"image", Type::Image()}}, Type::Vector(), LoadTextFinder},
          .bind = BindOcr,
          .builtin = kTextDetection,
          .default_models = {{"hf://PaddlePaddle/PP-OCRv6_small_det_onnx",
                              "28fe5895c24fd108c19eb3e8479f4ab385fbfc62"}}};
}

const bool kTextDetectionRegistered = RegisterModelTask(7, TextDetectionTask);

}  // namespace
}  // namespace viva
