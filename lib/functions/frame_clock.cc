#include "functions/frame_clock.h"

#include <map>
#include <utility>
#include <vector>

#include "core/values.h"

namespace viva {
namespace {

constexpr std::size_t kVideosHeld = 8;

}  // namespace

FrameClock::FrameClock(const Catalog& catalog, Load load)
    : catalog_(catalog), load_(std::move(load)), timelines_(kVideosHeld) {}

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
    const auto timeline = timelines_.Get(video->segment.id, [&] { return load_(*video); });
    absl::Status status = timeline.status();
    if (status.ok()) {
      std::vector<double> times;
      times.reserve(rows.size());
      for (const std::uint32_t row : rows)
        times.push_back((*timeline)->Time(frame_at(row).frame_number));
      status = visit(*video, rows, times);
    }
    for (const std::uint32_t row : status.ok() ? Rows() : rows) faults.Set(row, status);
  }
}

}  // namespace viva
