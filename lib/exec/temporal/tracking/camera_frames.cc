#include "exec/temporal/tracking/camera_frames.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>

namespace viva {

absl::StatusOr<CameraFrame> CameraFrames::At(std::int64_t handle) const {
  const FrameRef frame = FromHandle(handle);
  const Video& video =
      *std::ranges::lower_bound(rows_->table().videos, frame.video_id, {}, &Video::id);
  ASSIGN_OR_RETURN(const auto timing, TimingOf(video));
  return At(video, *timing, frame.frame_number);
}

CameraFrame CameraFrames::At(const Video& video, const Timing& timing, std::int64_t number) const {
  const double time = timing.timeline.Time(number);
  return {&video, number, time, files_.StartOf(video) + time};
}

absl::StatusOr<std::optional<CameraFrame>> CameraFrames::RowBeside(const CameraFrame& row,
                                                                   bool later) const {
  ASSIGN_OR_RETURN(auto timing, TimingOf(*row.video));
  const std::size_t place = timing->RowOf(row.number);
  if (later ? place + 1 < timing->rows() : place > 0)
    return At(*row.video, *timing, timing->FrameOf(later ? place + 1 : place - 1));
  const Video* other = later ? files_.After(*row.video) : files_.Before(*row.video);
  if (!other) return std::nullopt;
  ASSIGN_OR_RETURN(timing, TimingOf(*other));
  if (timing->rows() == 0) return std::nullopt;
  return At(*other, *timing, timing->FrameOf(later ? 0 : timing->rows() - 1));
}

absl::StatusOr<double> CameraFrames::ElapsedBefore(const CameraFrame& row) const {
  const Video* video = row.number > 0 ? row.video : files_.Before(*row.video);
  if (!video) return -std::numeric_limits<double>::infinity();
  ASSIGN_OR_RETURN(const auto timing, TimingOf(*video));
  const auto end =
      row.number > 0 ? row.number : static_cast<std::int64_t>(timing->timeline.frames());
  return At(*video, *timing, std::max<std::int64_t>(end, 1) - 1).elapsed;
}

absl::StatusOr<std::optional<CameraFrame>> CameraFrames::Between(const CameraFrame& before,
                                                                 const CameraFrame& after,
                                                                 double elapsed) const {
  const Video& video = *before.video;
  const std::int64_t end = after.video == &video ? after.number : video.segment.frames;
  if (before.number + 1 >= end) return std::nullopt;
  ASSIGN_OR_RETURN(const auto timing, TimingOf(video));
  const Timeline& timeline = timing->timeline;
  const std::int64_t last = std::min(end, static_cast<std::int64_t>(timeline.frames())) - 1;
  if (before.number >= last) return std::nullopt;
  // The slack makes a tie go the same way, whatever the sums have rounded to.
  const double time = elapsed - files_.StartOf(video) - 1e-6;
  const auto frames = std::views::iota(before.number + 1, last);
  const auto is_early = [&](std::int64_t frame) {
    return std::midpoint(timeline.Time(frame), timeline.Time(frame + 1)) < time;
  };
  const std::int64_t number =
      before.number + 1 + (std::ranges::partition_point(frames, is_early) - frames.begin());
  const auto is_erased = [&](const auto& run) {
    return run.first <= number && number < run.second;
  };
  const auto is_shed = [&](const ShedRange& run) {
    return run.begin <= number && number < run.end;
  };
  if (std::ranges::any_of(timeline.missing, is_erased) ||
      std::ranges::any_of(video.shed_ranges, is_shed))
    return std::nullopt;
  return At(video, *timing, number);
}

}  // namespace viva
