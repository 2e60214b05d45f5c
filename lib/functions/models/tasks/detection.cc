#include <algorithm>

#include "core/detection.h"
#include "core/duplicate_boxes.h"
#include "functions/coercion.h"
#include "functions/models/detector_defaults.h"
#include "functions/models/image_models.h"
#include "functions/models/model_task.h"
#include "functions/models/tiles.h"
#include "functions/scalar/merged_boxes.h"
#include "functions/scalar/min_score.h"
#include "model/model_file.h"

namespace viva {
namespace {

constexpr std::string_view kObjectDetection = "object_detection";

Column RespellLabels(std::span<const Column> args, std::size_t size, Faults& /*faults*/) {
  Column::Data lists = args[0].Broadcast(size).data();
  if (lists.children[0].size() == 0) return Column(std::move(lists));
  Column::Data elements = lists.children[0].data();
  Column::Data labels = elements.children[kLabelField].data();
  Dictionary names;
  for (const std::string& name : *labels.dictionary) names.emplace_back(CommonSpelling(name));
  labels.dictionary = std::make_shared<const Dictionary>(std::move(names));
  elements.children[kLabelField] = Column(std::move(labels));
  lists.children[0] = Column(std::move(elements));
  return Column(std::move(lists));
}

// The model's labels in their common spellings, or null if it keeps its own. A user's model with a
// sofa among its labels keeps them, unless it serves the built-in or has a public data set's.
LabelSetPtr RespeltLabelsOf(const ModelEntry& model, const LabelSetPtr& own) {
  constexpr int kFewestOfADataSet = 3;
  LabelSet respelt{.is_respelt = true};
  if (!own) return IsNamedLikeRtDetr(model) ? std::make_shared<LabelSet>(respelt) : nullptr;
  respelt.model = own->model;
  int changed = 0;
  for (const std::string& name : own->names) {
    changed += CommonSpelling(name) != name;
    respelt.names.emplace(CommonSpelling(name));
  }
  const bool respells = respelt.names.size() == own->names.size() &&
                        changed >= (model.name == kObjectDetection ? 1 : kFewestOfADataSet);
  return respells ? std::make_shared<LabelSet>(std::move(respelt)) : nullptr;
}

absl::StatusOr<bool> TakeDetectorSwitch(CallSite& site, const std::string& name, bool otherwise) {
  ASSIGN_OR_RETURN(const Value given, TakeOption(site, name, Type::Boolean(), otherwise));
  return given.As<bool>();
}

// Tells the tracker that a default threshold is what starts a track, and that it may read below it.
ExprPtr WithTrackingScores(const ExprPtr& found, const ModelEntry& model, bool is_users) {
  constexpr double kWeakShare = 1.0 / 3;
  if (is_users || !found->traits.is_score_threshold) return found;
  const auto least = found->args[1]->value().As<double>();
  FunctionTraits traits = found->traits;
  traits.confident_score = least;
  traits.weak_score = std::max(model.score_floor, kWeakShare * least);
  return WithTraits(found, traits);
}

// `name(image [, min_score => x] [, tiles => b] [, merge => b])`, which is bound as the merged
// boxes of those that pass the threshold. WithWeakBoxes undoes both steps.
absl::StatusOr<ExprPtr> BindDetector(const ModelEntry& model, CallSite site,
                                     const ModelContext& context) {
  const std::optional<DetectorDefaults> defaults = DetectorDefaultsIn(context.catalog, model);
  ModelEntry without_default = model;
  without_default.min_score.reset();
  ASSIGN_OR_RETURN(const auto given, TakeThreshold("min_score", without_default, site));
  ASSIGN_OR_RETURN(const bool tiles, TakeDetectorSwitch(site, "tiles", false));
  ASSIGN_OR_RETURN(const bool merges, TakeDetectorSwitch(site, "merge", defaults || tiles));
  ASSIGN_OR_RETURN(const ExprList args, ModelArguments(site, {{"image", Type::Image()}},
                                                       {"min_score", "tiles", "merge"}));
  ASSIGN_OR_RETURN(ExprPtr found, context.Call(model, args));
  if (tiles) {
    const Size tile = defaults ? defaults->tile : InferDetectorDefaults(model).tile;
    found = TiledExpr(found, args[0], tile, context.catalog);
  }
  const BoxReading reading = context.catalog.box_reading;
  const LabelSetPtr respelt = defaults && reading != BoxReading::kAsFormat1
                                  ? RespeltLabelsOf(model, context.library.LabelsOf(model))
                                  : nullptr;
  if (respelt)
    found = ScalarExpr(std::string(kRespeltLabels), found->type, {found}, RespellLabels,
                       Detail::kLabel);
  if (!given && defaults && defaults->min_score && model.min_score &&
      defaults->min_score != model.min_score) {
    found = RaisedMinScoreExpr(found, *defaults->min_score, *model.min_score);
  } else {
    found = MinScoreExpr(found, given ? given : model.min_score);
  }
  found = WithTrackingScores(found, model, given.has_value());
  // With max_overlap, a user has said how far a YOLO's boxes of one label may overlap.
  const bool has_own_overlap = absl::StrContains(model.options, R"("max_overlap":)");
  if (merges) found = MergedExpr(found, has_own_overlap ? BoxMerge::kAcrossLabels : BoxMerge::kAll);
  return WithLabels(reading == BoxReading::kUsual ? found : WithWeakBoxes(found), respelt);
}

ModelTask DetectionTask() {
  ModelTask task = ImageModelTask(
      kDetectionTask, kObjectDetection,
      {{"hf://facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"},
       {"hf://ustc-community/dfine-nano-coco", "066438d3d8f0da137a37b38fdf3368fd4afceced"}});
  task.bind = BindDetector;
  return task;
}

const bool kDetectionRegistered = RegisterModelTask(1, DetectionTask);

}  // namespace
}  // namespace viva
