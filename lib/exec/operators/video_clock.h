#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <utility>
#include <vector>

#include "core/status.h"
#include "core/values.h"
#include "exec/operators/frame_rows.h"

namespace viva {

// The rows that a table has of one video, numbered from 0, and when each is shown.
class VideoClock {
 public:
  // `frame` is any of the video's, as a handle.
  static absl::StatusOr<VideoClock> Of(FrameRows& rows, std::int64_t frame) {
    const std::int64_t video = FromHandle(frame).video_id;
    const auto found = std::ranges::lower_bound(rows.table().videos, video, {}, &Video::id);
    ASSIGN_OR_RETURN(auto timing, rows.TimingOf(*found));
    return VideoClock(video, std::move(timing));
  }

  std::int64_t video() const { return video_; }
  std::size_t size() const { return timing_->rows(); }
  const Timeline& timeline() const { return timing_->timeline; }

  // `row` may be size(), for the end.
  double Time(std::size_t row) const {
    return timing_->timeline.Time(row == size() ? timing_->timeline.frames()
                                                : timing_->FrameOf(row));
  }

  // The first row that is shown after `time`, or size().
  std::size_t After(double time) const {
    const auto rows = std::views::iota(std::size_t{0}, size());
    return std::ranges::partition_point(rows, [&](std::size_t row) { return Time(row) <= time; }) -
           rows.begin();
  }

  std::int64_t FrameOf(std::size_t row) const { return ToHandle({video_, timing_->FrameOf(row)}); }

  std::vector<std::int64_t> FramesOf(std::size_t begin, std::size_t end) const {
    std::vector<std::int64_t> frames;
    for (std::size_t row = begin; row < end; ++row) frames.push_back(FrameOf(row));
    return frames;
  }

  std::size_t RowOf(std::int64_t frame) const {
    return timing_->RowOf(FromHandle(frame).frame_number);
  }

 private:
  VideoClock(std::int64_t video, std::shared_ptr<const Timing> timing)
      : video_(video), timing_(std::move(timing)) {}

  std::int64_t video_;
  std::shared_ptr<const Timing> timing_;
};

}  // namespace viva
