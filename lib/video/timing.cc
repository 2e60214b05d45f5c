#include "video/timing.h"

#include <algorithm>

#include "core/status.h"

namespace viva {

absl::StatusOr<Timing> Timing::Of(const Video& video, std::optional<double> fps,
                                  const VideoSource& video_source, QueryMetrics* metrics) {
  Timing timing;
  ASSIGN_OR_RETURN(timing.timeline, LoadTimeline(video, video_source, metrics));
  if (fps) timing.listed = timing.timeline.Sample(*fps);
  if (timing.timeline.missing.empty() && video.shed_ranges.empty()) return timing;

  std::vector<std::uint8_t> stays(timing.rows(), true);
  for (const auto& [begin, end] : timing.timeline.missing)
    std::fill(stays.data() + timing.RowOf(begin), stays.data() + timing.RowOf(end), false);
  for (const auto& [begin, end, stride] : video.shed_ranges) {
    for (std::size_t row = timing.RowOf(begin), last = timing.RowOf(end); row < last; ++row)
      stays[row] &= row % stride == 0;
  }
  Rows frames = RowsWhere(stays);
  for (std::uint32_t& row : frames) row = timing.FrameOf(row);
  timing.listed = std::move(frames);
  return timing;
}

std::size_t Timing::RowOf(std::int64_t frame) const {
  return listed ? std::ranges::lower_bound(*listed, frame) - listed->begin()
                : std::min<std::size_t>(frame, rows());
}

std::size_t Timing::EndOf(std::size_t frame) const {
  if (!listed) return frame + 1;
  const auto next = std::ranges::upper_bound(*listed, frame);
  const std::size_t end = next == listed->end() ? timeline.frames() : *next;
  const auto gap = std::ranges::upper_bound(timeline.missing, static_cast<std::int64_t>(frame), {},
                                            [](const auto& run) { return run.first; });
  return gap == timeline.missing.end() ? end : std::min<std::size_t>(end, gap->first);
}

}  // namespace viva
