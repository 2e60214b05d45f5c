#include "functions/models/input_recorder.h"

#include <atomic>
#include <utility>

#include "core/status.h"

namespace viva {

absl::StatusOr<InputRecorder> InputRecorder::Load(ModelPackage package,
                                                  const ModelFunctionSpec& spec) {
  InputRecorder recorder;
  package.graphs.at(std::string(kMainGraph)).observer =
      [recording = recorder.recording_](const TensorView& input) {
        if (recording->most == 0) return absl::OkStatus();
        if (recording->inputs.size() < recording->most)
          recording->inputs.push_back(Tensor::Of(input));
        // No output is wanted, so the graph need not run on the last input.
        return recording->inputs.size() < recording->most ? absl::OkStatus() : Stopped();
      };
  if (spec.load_encoder) {
    ASSIGN_OR_RETURN(recorder.encoder_, spec.load_encoder(package, {}));
  } else {
    ASSIGN_OR_RETURN(recorder.model_, spec.load(package, {}));
  }
  return recorder;
}

absl::StatusOr<std::vector<Tensor>> InputRecorder::Record(const FramePtr& frame,
                                                          const Column* regions, std::size_t most) {
  const std::atomic<bool> never_cancelled = false;
  CallInput input{.size = 1,
                  .arguments = {Column::Repeat(Type::Image(), {}, 1)},
                  .frames = {frame},
                  .cancelled = never_cancelled};
  if (regions) input.arguments.push_back(*regions);
  *recording_ = {.most = most};
  const absl::Status status = encoder_ ? encoder_(*frame).status() : model_(input).status();
  if (recording_->inputs.size() < most) RETURN_IF_ERROR(status);
  return std::exchange(recording_->inputs, {});
}

}  // namespace viva
