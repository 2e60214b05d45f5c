#include "core/shots.h"

#include "core/status.h"
#include "functions/builtins.h"
#include "functions/calls.h"
#include "functions/coercion.h"
#include "functions/video/signals.h"
#include "vision/shots/shot_signal.h"

namespace viva {
namespace {

class ShotSignalMeter final : public Function {
 public:
  ShotSignalMeter()
      : Function({.name = "the signal of shots",
                  .version = std::string(ShotSignal::kVersion),
                  .parameters = {{"frame", Type::Image()}},
                  .returns = Type::List(Type::BigInt()),
                  .thread_safe = true,
                  .looks_back = true,
                  .looks_between_rows = true}) {}

  std::optional<Recipe> recipe() const override { return Recipe(); }

 private:
  absl::StatusOr<std::vector<Value>> Compute(const CallInput& input) override {
    // A thread is given frames in order, so it has just shrunk the one before.
    thread_local std::weak_ptr<const Frame> last_frame;
    thread_local const auto kLast = std::make_unique<Texture>();
    const FramePtr& before = input.earlier_frames[0];
    if (before && before != last_frame.lock()) {
      ASSIGN_OR_RETURN(const Planes earlier, before->ToPlanes());
      *kLast = Texture::Of(Miniature::Of(earlier));
      last_frame = before;
    }
    ASSIGN_OR_RETURN(const Planes planes, input.frames[0]->ToPlanes());
    const Miniature picture = Miniature::Of(planes);
    const Texture texture = Texture::Of(picture);
    const ShotSignal::Words words =
        ShotSignal::Of(picture, texture, before ? kLast.get() : nullptr).Pack();
    *kLast = texture;
    last_frame = input.frames[0];
    return std::vector<Value>(1, Value::List(words.begin(), words.end()));
  }
};

absl::StatusOr<ExprPtr> BindShots(const CallSite& site) {
  ASSIGN_OR_RETURN(const ExprList frame, CoerceArguments(site, 1, {Type::Image()}));
  ASSIGN_OR_RETURN(const ExprPtr signal, BindCall(ShotSignalFunction(), {"shots", frame}));
  const Type type = Type::List(ShotType());
  const Kernel refuse =
      FailingKernel(type, QueryError("shots takes several rows, and cannot stand here"));
  return WithTraits(ScalarExpr(site.name, type, {signal}, refuse),
                    {.context = FunctionTraits::Context::kShots});
}

}  // namespace

const std::shared_ptr<Function>& ShotSignalFunction() {
  static const std::shared_ptr<Function> kFunction = std::make_shared<ShotSignalMeter>();
  return kFunction;
}

void AddShots(Registry& registry) {
  for (const std::string_view name : {kShotsBegun, kShotsShown})
    registry[std::string(name)] = BindShots;
}

}  // namespace viva
