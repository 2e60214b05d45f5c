#include "model/model.h"

#include <map>

#include "core/status.h"
#include "model/postprocess.h"
#include "model/torchscript.h"

namespace viva {

absl::StatusOr<Model> Model::Load(ModelPackage package) {
  ASSIGN_OR_RETURN(std::unique_ptr<ModelRunner> runner, LoadTorchScript(package.main_graph().file));
  return Model(std::move(package), std::move(runner));
}

absl::StatusOr<std::vector<std::vector<Detection>>> Model::Run(
    std::span<const FramePtr> frames) const {
  const Preprocessing& how = std::get<ImageSettings>(package_.settings).preprocessing;
  const auto shown = [&](std::size_t i) { return Size{frames[i]->width(), frames[i]->height()}; };
  std::map<Size, std::vector<std::size_t>> batches;
  for (std::size_t i = 0; i < frames.size(); ++i) batches[how.InputSize(shown(i))].push_back(i);

  std::vector<std::vector<Detection>> results(frames.size());
  thread_local std::vector<float> images;  // Reused, since fresh pages cost more than filling them.
  for (const auto& [size, members] : batches) {
    const std::size_t floats = std::size_t{3} * size.width * size.height;
    images.resize(floats * members.size());
    std::vector<Box> visible;
    for (const std::size_t i : members) {
      ASSIGN_OR_RETURN(const Planes planes, frames[i]->ToPlanes());
      Preprocess(planes, shown(i), how, std::span(images).subspan(visible.size() * floats, floats));
      visible.push_back(how.Visible(shown(i)));
    }
    ASSIGN_OR_RETURN(
        const std::vector<Tensor> outputs,
        runner_->Run(images, static_cast<int>(members.size()), size.height, size.width));
    ASSIGN_OR_RETURN(auto found, Postprocess(package_, outputs, visible));
    for (std::size_t i = 0; i < members.size(); ++i) results[members[i]] = std::move(found[i]);
  }
  return results;
}

}  // namespace viva
