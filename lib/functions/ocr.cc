#include "functions/ocr.h"

#include "core/status.h"
#include "functions/min_score.h"
#include "vision/text_reader.h"

namespace viva {

absl::StatusOr<LoadedModel> LoadTextFinder(const ModelPackage& package) {
  ASSIGN_OR_RETURN(const TextFinder finder, TextFinder::Load(package));
  return RowByRow([finder](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    ASSIGN_OR_RETURN(const std::vector<TextRegion> regions, finder.Find(*input.frames[row]));
    Value::Vector numbers;
    for (const TextRegion& region : regions) {
      for (const auto& [x, y] : region) numbers.insert(numbers.end(), {x, y});
    }
    return numbers;
  });
}

absl::StatusOr<LoadedModel> LoadTextReader(const ModelPackage& package) {
  ASSIGN_OR_RETURN(const TextReader reader, TextReader::Load(package));
  return RowByRow([reader](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    const Value::Vector numbers = input.arguments[1].Get(row).As<Value::Vector>();
    std::vector<TextRegion> regions(numbers.size() / 8);
    for (std::size_t i = 0; i < 8 * regions.size(); ++i)
      regions[i / 8][i / 2 % 4][i % 2] = numbers[i];
    ASSIGN_OR_RETURN(const std::vector<Detection> lines, reader.Read(*input.frames[row], regions));
    return Value(lines);
  });
}

absl::StatusOr<TermPtr> BindOcr(const ModelEntry& model, CallSite site,
                                const ModelContext& context) {
  const bool finds = model.task == kTextDetectionTask;
  ASSIGN_OR_RETURN(const ModelEntry other, context.model_for(finds ? kOcr : kTextDetection));
  const ModelEntry& reader = finds ? other : model;
  ASSIGN_OR_RETURN(const auto least, TakeThreshold("min_score", reader, site));
  ASSIGN_OR_RETURN(const Terms args,
                   ModelArguments(site, {{"image", Type::Image()}}, {"min_score"}));
  ASSIGN_OR_RETURN(const TermPtr regions, context.Call(finds ? model : other, args));
  ASSIGN_OR_RETURN(const TermPtr lines, context.Call(reader, {args[0], regions}));
  return MinScoreTerm(lines, least.value_or(reader.score_floor));
}

}  // namespace viva
