#include "model/model.h"

#include <cmath>
#include <map>

#include "core/status.h"
#include "model/gpus.h"
#include "model/torchscript.h"

namespace viva {
namespace {

Box InFrame(const Box& box, const Box& visible) {
  return {std::lerp(visible.x1, visible.x2, box.x1), std::lerp(visible.y1, visible.y2, box.y1),
          std::lerp(visible.x1, visible.x2, box.x2), std::lerp(visible.y1, visible.y2, box.y2)};
}

}  // namespace

absl::StatusOr<Model> Model::Load(ModelPackage package, const Gpus& gpus) {
  const auto& settings = std::get<ImageSettings>(package.settings);
  const ImageRunner::Spec spec{package.main_graph().file, settings.preprocessing, settings.readout,
                               package.main_graph().compiled_for};
  std::unique_ptr<ImageRunner> runner;
  RETURN_IF_ERROR(LoadWithTorch(
      spec.graph, [&] { runner = gpus.empty() ? LoadOnCpu(spec) : LoadOnGpus(spec, gpus); }));
  return Model(std::move(package), std::move(runner), !gpus.empty());
}

absl::StatusOr<std::vector<Reading>> Model::Read(std::span<const FramePtr> frames) const {
  std::map<Size, std::vector<std::size_t>> batches;
  for (std::size_t i = 0; i < frames.size(); ++i)
    batches[settings().preprocessing.InputSize(SizeOf(*frames[i]))].push_back(i);

  std::vector<Reading> readings(frames.size());
  for (const auto& [size, members] : batches) {
    std::vector<Picture> pictures;
    for (const std::size_t i : members) {
      ASSIGN_OR_RETURN(Planes planes,
                       on_gpus_ ? frames[i]->ToPlanesInPlace() : frames[i]->ToPlanes());
      pictures.push_back({std::move(planes), SizeOf(*frames[i])});
    }
    std::vector<Reading> found;
    RETURN_IF_ERROR(WithTorch([&] { found = runner_->Run(pictures); }));
    for (std::size_t i = 0; i < members.size(); ++i) readings[members[i]] = std::move(found[i]);
  }
  return readings;
}

absl::StatusOr<std::vector<std::vector<Detection>>> Model::Detect(
    std::span<const FramePtr> frames) const {
  ASSIGN_OR_RETURN(const std::vector<Reading> readings, Read(frames));
  const bool classifies = settings().readout.kind == Readout::Kind::kClasses;
  std::vector<std::vector<Detection>> all(frames.size());
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const Box visible = settings().preprocessing.Visible(SizeOf(*frames[i]));
    for (const auto& [label, score, box] : readings[i].candidates) {
      if (score < package_.score_floor && !(classifies && all[i].empty())) break;
      all[i].push_back({settings().labels[label], score, classifies ? box : InFrame(box, visible)});
    }
  }
  return all;
}

}  // namespace viva
