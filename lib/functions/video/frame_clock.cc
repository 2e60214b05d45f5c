#include "functions/video/frame_clock.h"

#include <map>
#include <utility>
#include <vector>

#include "core/status.h"
#include "core/values.h"

namespace viva {
namespace {

constexpr std::size_t kCachedTimelines = 8;

}  // namespace

FrameClock::FrameClock(const Catalog& catalog, Load load)
    : catalog_(catalog), load_(std::move(load)), timelines_(kCachedTimelines) {}

void FrameClock::ForEachVideo(const Column& frames, absl::FunctionRef<bool(const Video&)> wanted,
                              Faults& faults, Visit visit) {
  const auto frame_at = [&](std::uint32_t row) { return FromHandle(frames.data().ints[row]); };
  std::map<std::int64_t, Rows> by_video;
  for (std::uint32_t row = 0; row < frames.size(); ++row) {
    if (!frames.IsNull(row)) by_video[frame_at(row).video_id].push_back(row);
  }
  for (const auto& [id, rows] : by_video) {
    const Video* video = catalog_.FindVideo(id);
    if (!video || !wanted(*video)) continue;
    const auto timeline = TimelineOf(*video);
    absl::Status status = timeline.status();
    if (status.ok()) {
      std::vector<double> times;
      times.reserve(rows.size());
      for (const std::uint32_t row : rows)
        times.push_back((*timeline)->Time(frame_at(row).frame_number));
      status = visit(*video, rows, times);
    }
    if (status.ok()) continue;
    for (const std::uint32_t row : rows) faults.Set(row, status);
  }
}

Column FrameClock::RowsBefore(const Column& frames, Faults& faults) {
  Column::Data before{.type = Type::BigInt(),
                      .size = frames.size(),
                      .valid = frames.data().valid,
                      .ints = std::vector<std::int64_t>(frames.size())};
  ForEachVideo(
      frames, [](const Video&) { return true; }, faults,
      [&](const Video& video, const Rows& rows, std::span<const double>) -> absl::Status {
        ASSIGN_OR_RETURN(const auto timeline, TimelineOf(video));
        const std::optional<double> fps = catalog_.TableOf(video).fps;
        for (const std::uint32_t row : rows)
          before.ints[row] =
              timeline->RowBefore(FromHandle(frames.data().ints[row]).frame_number, fps);
        return absl::OkStatus();
      });
  return Column(std::move(before));
}

}  // namespace viva
