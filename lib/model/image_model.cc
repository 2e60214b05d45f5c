#include "model/image_model.h"

#include <cmath>
#include <map>

#include "core/status.h"

namespace viva {
namespace {

Box InFrame(const Box& box, const Box& visible) {
  return {std::lerp(visible.x1, visible.x2, box.x1), std::lerp(visible.y1, visible.y2, box.y1),
          std::lerp(visible.x1, visible.x2, box.x2), std::lerp(visible.y1, visible.y2, box.y2)};
}

}  // namespace

absl::StatusOr<ImageModel> ImageModel::Load(const ModelPackage& package, const Gpus& gpus) {
  ImageModel model;
  model.pipeline_ = package.SettingsAs<Pipeline>();
  model.labels_ = package.labels;
  model.score_floor_ = package.score_floor;
  model.on_gpus_ = !gpus.empty() && package.main_graph().runs_on_gpus();
  LoadOptions options{.input_size = model.pipeline_.preprocessing.InputSize({1, 2})};
  if (model.on_gpus_) {
    for (const auto& gpu : gpus) options.gpus.push_back(gpu->index());
  }
  ASSIGN_OR_RETURN(model.graph_, LoadGraph(package.main_graph(), options));
  return model;
}

absl::StatusOr<std::vector<Prediction>> ImageModel::Predict(
    std::span<const FramePtr> frames) const {
  std::map<Size, std::vector<std::size_t>> batches;
  for (std::size_t i = 0; i < frames.size(); ++i)
    batches[pipeline_.preprocessing.InputSize(SizeOf(*frames[i]))].push_back(i);

  std::vector<Prediction> predictions(frames.size());
  for (const auto& [size, members] : batches) {
    std::vector<Picture> pictures;
    for (const std::size_t i : members) {
      ASSIGN_OR_RETURN(Planes planes,
                       on_gpus_ ? frames[i]->ToPlanesInPlace() : frames[i]->ToPlanes());
      pictures.push_back({std::move(planes), SizeOf(*frames[i])});
    }
    ASSIGN_OR_RETURN(std::vector<Prediction> found, graph_->Predict(pictures, pipeline_));
    for (std::size_t i = 0; i < members.size(); ++i) predictions[members[i]] = std::move(found[i]);
  }
  return predictions;
}

absl::StatusOr<std::vector<std::vector<Detection>>> ImageModel::Detect(
    std::span<const FramePtr> frames) const {
  ASSIGN_OR_RETURN(const std::vector<Prediction> predictions, Predict(frames));
  const bool classifies = pipeline_.readout.kind == Readout::Kind::kClasses;
  std::vector<std::vector<Detection>> all(frames.size());
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const Box visible = pipeline_.preprocessing.Visible(SizeOf(*frames[i]));
    for (const auto& [label, score, box] : predictions[i].candidates) {
      if (score < score_floor_ && !(classifies && all[i].empty())) break;
      all[i].push_back({labels_[label], score, classifies ? box : InFrame(box, visible)});
    }
  }
  return all;
}

}  // namespace viva
