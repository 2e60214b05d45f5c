#pragma once

#include <cstddef>
#include <optional>

#include "video/video_source.h"

namespace viva {

// When a video's frames are shown, and which of them are rows.
struct Timing {
  static absl::StatusOr<Timing> Of(const Video& video, std::optional<double> fps,
                                   const VideoSource& video_source,
                                   QueryMetrics* metrics = nullptr);
  // Whether every frame is known to be a row, without reading the frame index.
  static bool HasEveryFrame(const Video& video, std::optional<double> fps) {
    return !fps && !video.recording;
  }

  std::size_t rows() const { return listed ? listed->size() : timeline.frames(); }
  std::int64_t FrameOf(std::size_t row) const {
    return listed ? (*listed)[row] : static_cast<std::int64_t>(row);
  }
  // The number of rows before the frame.
  std::size_t RowOf(std::int64_t frame) const;
  // Where the row of this frame ends: at the next row, at a gap, or with the video.
  std::size_t EndOf(std::size_t frame) const;

  Timeline timeline;
  std::optional<Rows> listed;  // The rows' frames, unless those are all.
};

}  // namespace viva
