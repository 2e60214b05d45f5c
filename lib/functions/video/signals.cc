#include "functions/video/signals.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/images.h"
#include "core/status.h"
#include "functions/calls.h"
#include "functions/models/models.h"
#include "model/preprocess.h"

namespace viva {
namespace {

// Shrinking averages away most of the sensor's and the codec's noise.
constexpr Size kSize{128, 72};
constexpr std::size_t kPixels = std::size_t{kSize.width} * kSize.height;

using Thumbnail = std::vector<float>;  // RGB from 0 to 1.

absl::StatusOr<Thumbnail> Shrink(const Frame& frame) {
  ASSIGN_OR_RETURN(const Planes planes, frame.ToPlanes());
  Thumbnail thumbnail(3 * kPixels);
  Preprocess({planes, SizeOf(frame)}, {.stretch = kSize}, thumbnail);
  return thumbnail;
}

// The share of the picture that has changed.
double Motion(const Thumbnail& before, const Thumbnail& now) {
  constexpr float kNoise = 12.0F / 255;
  std::size_t changed = 0;
  for (std::size_t i = 0; i < now.size(); i += 3) {
    changed += std::max({std::abs(now[i] - before[i]), std::abs(now[i + 1] - before[i + 1]),
                         std::abs(now[i + 2] - before[i + 2])}) > kNoise;
  }
  return static_cast<double>(changed) / kPixels;
}

// The share of the colours that have changed, wherever they lie: little for a pan, and much for a
// cut.
double SceneChange(const Thumbnail& before, const Thumbnail& now) {
  constexpr int kLevels = 8;
  std::array<int, std::size_t{kLevels} * kLevels * kLevels> surplus{};
  const auto colour = [](const Thumbnail& picture, std::size_t i) {
    const auto level = [&](std::size_t k) {
      return std::clamp(static_cast<int>(picture[i + k] * kLevels), 0, kLevels - 1);
    };
    return (level(0) * kLevels + level(1)) * kLevels + level(2);
  };
  for (std::size_t i = 0; i < now.size(); i += 3) {
    ++surplus.at(colour(now, i));
    --surplus.at(colour(before, i));
  }
  double changed = 0;
  for (const int pixels : surplus) changed += std::max(0, pixels);
  return changed / kPixels;
}

class Signal final : public Function {
 public:
  using Compare = double (*)(const Thumbnail& before, const Thumbnail& now);

  Signal(std::string_view name, Compare compare)
      : Function({.name = absl::StrCat("the signal ", name),
                  .version = absl::StrCat("1.", kPipelineVersion),
                  .parameters = {{"frame", Type::Image()}, {"before", Type::BigInt()}},
                  .returns = Type::Double(),
                  .thread_safe = true,
                  .looks_back = true}),
        compare_(compare) {}

  std::optional<Recipe> recipe() const override { return Recipe(); }

 private:
  absl::StatusOr<std::vector<Value>> Compute(const CallInput& input) override {
    if (!input.earlier_frames[0]) return std::vector<Value>(1);
    ASSIGN_OR_RETURN(const Thumbnail before, Shrink(*input.earlier_frames[0]));
    ASSIGN_OR_RETURN(const Thumbnail now, Shrink(*input.frames[0]));
    return std::vector<Value>(1, compare_(before, now));
  }

  Compare compare_;
};

const auto& SignalFunctions() {
  static const std::array kFunctions = {std::make_shared<Signal>(kSignals[0], Motion),
                                        std::make_shared<Signal>(kSignals[1], SceneChange)};
  return kFunctions;
}

}  // namespace

std::shared_ptr<Function> FindSignal(std::string_view name) {
  for (const auto& function : SignalFunctions()) {
    if (function->signature().name == name) return function;
  }
  return ShotSignalFunction()->signature().name == name ? ShotSignalFunction() : nullptr;
}

void AddSignals(const std::shared_ptr<FrameClock>& clock, Registry& registry) {
  for (std::size_t i = 0; i < kSignals.size(); ++i) {
    registry[std::string(kSignals.at(i))] = [clock, function = SignalFunctions().at(i)](
                                                const CallSite& site) -> absl::StatusOr<ExprPtr> {
      ASSIGN_OR_RETURN(const ExprList args, ModelArguments(site, {{"frame", Type::Image()}}, {}));
      // The earlier frame's number is part of the cache's key, so tables of different rates share a
      // result only where they compare the same two frames.
      const ExprPtr before =
          ScalarExpr("row_before", Type::BigInt(), {FrameOf(args[0])},
                     [clock](std::span<const Column> given, std::size_t size, Faults& faults) {
                       return clock->RowsBefore(given[0].Broadcast(size), faults);
                     });
      return BindCall(function, {site.name, {args[0], before}});
    };
  }
}

}  // namespace viva
