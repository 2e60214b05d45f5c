#include "functions/models/detector_defaults.h"

#include <re2/re2.h>

#include <algorithm>

#include "functions/models/model_library.h"
#include "functions/models/model_task.h"
#include "model/model_file.h"
#include "model/pipeline.h"

namespace viva {
namespace {

// The exporter writes this into every detector's manifest, where it is part of the version. Any
// other number there is the choice of the manifest's author.
constexpr double kExportersMinScore = 0.5;
// A softmax over the classes and "no object" saturates, so false boxes score high too. This is
// measured for DETR. Sigmoids are trained to predict a box's overlap with the truth, and keep 0.5.
constexpr double kSoftmaxMinScore = 0.9;
// The version of facebook/detr-resnet-50 at its pinned revision, wherever its package lies.
constexpr std::string_view kDetrVersion = "7c3de526657f8d095c9adac8ee4b700f";

// A tile is half as large again as the model's input: a smaller one takes many more calls, and
// loses the surroundings that a detector goes by.
Size TileFor(Size input) { return {input.width * 3 / 2, input.height * 3 / 2}; }

constexpr Size kUsualFrame = {640, 480};

}  // namespace

std::optional<DetectorDefaults> DetectorDefaultsOf(const ModelPackage& package) {
  if (package.task != kDetectionTask) return std::nullopt;
  if (package.settings.type() == typeid(ModelFileSettings))
    return DetectorDefaults{package.min_score,
                            TileFor(package.SettingsAs<ModelFileSettings>().size)};
  const auto& [preprocessing, readout] = package.SettingsAs<Pipeline>();
  const bool is_raised = readout.scoring == Scoring::kSoftmax &&
                         package.source.starts_with("hf://") &&
                         package.min_score == kExportersMinScore;
  return DetectorDefaults{is_raised ? kSoftmaxMinScore : package.min_score,
                          TileFor(preprocessing.InputSize(kUsualFrame))};
}

bool LacksDetectorDefaults(const ModelEntry& model) {
  return model.task == kDetectionTask && !model.detector;
}

DetectorDefaults InferDetectorDefaults(const ModelEntry& model) {
  const DetectorDefaults detr{kSoftmaxMinScore, TileFor(kUsualFrame)};
  if (model.version == kDetrVersion) return detr;
  if (!model.source.empty() && ModelPackage::ExistsAt(PackageFolder(model.source))) {
    const auto package = OpenPackage(PackageFolder(model.source), model.options);
    if (package.ok() && package->version == model.version)
      return DetectorDefaultsOf(*package).value_or(detr);
  }
  const bool is_like_detr = RE2::PartialMatch(model.source, "(?i)^hf://[^/]+/(detr|yolos)[-_]");
  if (is_like_detr && model.min_score == kExportersMinScore) return detr;
  return {model.min_score, detr.tile};
}

std::optional<DetectorDefaults> DetectorDefaultsIn(const Catalog& catalog,
                                                   const ModelEntry& model) {
  // A database that is opened read-only cannot record the defaults, but has them all the same.
  if (!catalog.pins_functions)
    return model.detector ? model.detector : InferDetectorDefaults(model);
  // A version from before a built-in's first use borrows the newest version's model.
  return model.detector && model.detector->since <= catalog.version ? model.detector : std::nullopt;
}

bool IsNamedLikeRtDetr(const ModelEntry& model) {
  return RE2::PartialMatch(model.source, "(?i)d-?fine|rt-?detr");
}

}  // namespace viva
