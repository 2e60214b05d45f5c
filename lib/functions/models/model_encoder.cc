#include "functions/models/model_encoder.h"

#include <atomic>

#include "core/status.h"
#include "functions/models/model_task.h"

namespace viva {
namespace {

class ModelEncoder final : public Encoder {
 public:
  ModelEncoder(const ModelLibrary& library, ModelEntry entry, const ModelFunctionSpec& spec,
               Gpus gpus)
      : Encoder(entry.version, !gpus.empty()),
        library_(library),
        entry_(std::move(entry)),
        load_(spec.load_encoder),
        gpus_(std::move(gpus)) {}

  bool is_loaded() const override { return is_loaded_; }

  absl::Status Prepare() override {
    const MutexLock lock(mutex_);
    if (is_loaded_) return absl::OkStatus();
    ASSIGN_OR_RETURN(const ModelPackage package, library_.Find(entry_, on_gpu()));
    ASSIGN_OR_RETURN(encode_, load_(package, gpus_));
    is_loaded_ = true;
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Encode(const Frame& frame) override {
    RETURN_IF_ERROR(Prepare());
    return encode_(frame);
  }

 private:
  const ModelLibrary& library_;
  const ModelEntry entry_;
  const decltype(ModelFunctionSpec::load_encoder) load_;
  const Gpus gpus_;
  Mutex mutex_;
  std::atomic<bool> is_loaded_ = false;
  LoadedEncoder encode_;  // Prepare sets it once, under `mutex_`.
};

}  // namespace

std::shared_ptr<Encoder> MakeModelEncoder(const ModelLibrary& library, ModelEntry model,
                                          const ModelFunctionSpec& spec, Gpus gpus) {
  return std::make_shared<ModelEncoder>(library, std::move(model), spec, std::move(gpus));
}

absl::StatusOr<CallInput> WithIntermediates(CallInput input, Encoder& encoder) {
  const std::size_t clips_a_row = input.size == 0 ? 0 : input.clips.size() / input.size;
  for (std::size_t row = 0; row < input.size; ++row) {
    std::vector<FramePtr> pictures;
    if (!input.frames.empty()) pictures.push_back(input.frames[row]);
    for (const auto& clip : std::span(input.clips).subspan(row * clips_a_row, clips_a_row))
      pictures.insert(pictures.end(), clip.begin(), clip.end());
    std::vector<Intermediate>& of_row = input.intermediates.emplace_back();
    for (const FramePtr& picture : pictures) {
      ASSIGN_OR_RETURN(std::string bytes, encoder.Encode(*picture));
      of_row.push_back(std::make_shared<const std::string>(std::move(bytes)));
    }
  }
  return input;
}

}  // namespace viva
