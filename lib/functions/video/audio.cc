#include <cmath>
#include <utility>

#include "core/column_builder.h"
#include "core/images.h"
#include "functions/models/models.h"
#include "functions/video/video_functions.h"

namespace viva {
namespace {

constexpr double kMaxAudioSeconds = 120;

absl::Status CheckSeconds(double seconds) {
  if (seconds * Audio::kRate >= 1 && seconds <= kMaxAudioSeconds) return absl::OkStatus();
  return QueryError("audio takes from one sample up to ", kMaxAudioSeconds, " seconds, not ",
                    seconds);
}

Column SoundAround(FrameClock& clock, const Column& frames, const Column& seconds, Faults& faults) {
  ColumnBuilder sounds(Type::Audio());
  Rows places;
  clock.ForEachVideo(
      frames, [](const Video& video) { return video.segment.has_sound; }, faults,
      [&](const Video& video, const Rows& rows, std::span<const double> times) {
        for (std::size_t i = 0; i < rows.size(); ++i) {
          if (seconds.IsNull(rows[i])) continue;
          const double asked = seconds.data().doubles[rows[i]];
          if (const absl::Status status = CheckSeconds(asked); !status.ok()) {
            faults.Set(rows[i], status);
            continue;
          }
          const std::int64_t length = std::llround(asked * Audio::kRate);
          sounds.Append(
              AudioRef{video.id, std::llround(times[i] * Audio::kRate) - length / 2, length});
          places.push_back(rows[i]);
        }
        return absl::OkStatus();
      });
  return std::move(sounds).Finish().Spread(places, frames.size());
}

}  // namespace

void AddAudio(std::shared_ptr<FrameClock> clock, Registry& registry) {
  registry["audio"] = [clock = std::move(clock)](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    ASSIGN_OR_RETURN(
        ExprList args,
        ModelArguments(site, {{"frame", Type::Image()}, {"seconds", Type::Double()}}, {}));
    args[0] = FrameOf(args[0]);
    if (!args[1]) return QueryError("audio needs the seconds to take: audio(frame, 2)");
    if (args[1]->is_constant() && !args[1]->constant.IsNull(0))
      RETURN_IF_ERROR(CheckSeconds(args[1]->value().As<double>()));
    return ScalarExpr("audio", Type::Audio(), std::move(args),
                      [clock](std::span<const Column> given, std::size_t size, Faults& faults) {
                        return SoundAround(*clock, given[0].Broadcast(size),
                                           given[1].Broadcast(size), faults);
                      });
  };
}

}  // namespace viva
