#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "engine/result_data.h"
#include "media/frame_index.h"

namespace viva {

// Times this close are the same: a window's end is a sum of two.
inline constexpr double kRounding = 1e-6;

// The frames of a video from `first` up to `end`. There is at least one.
struct Cut {
  const Video* video = nullptr;
  const Timeline* timeline = nullptr;
  std::uint32_t first = 0;
  std::uint32_t end = 0;
  // The seconds that are wanted. The first and the last frame may reach beyond them.
  double from = 0;
  double until = 0;
};

// Finds the videos and frames that a result refers to. The timelines that it returns last as long
// as it does. Not thread-safe.
class FrameLocator {
 public:
  explicit FrameLocator(const internal::ResultData& data, Network::Poll poll = {})
      : data_(data),
        store_(data.OpenStore()),
        video_source_(data.VideoSourceWith(store_, std::move(poll))) {}

  const VideoSource& video_source() const { return video_source_; }

  // Null if no table has the video. If several have, this takes the first that the query read.
  const Video* Find(std::string_view source);
  // Fails for a frame that is not from this result.
  absl::StatusOr<const Video*> VideoOf(const FrameRef& frame) const;
  absl::StatusOr<const Timeline*> TimelineOf(const Video& video);

  // The frames that are on screen during the window, or else the nearest.
  absl::StatusOr<Cut> FramesOf(const Window& window);
  // The row of its table that stands for the frame.
  absl::StatusOr<FrameRef> RowAt(const FrameRef& frame);
  // From the frame until its table's next row.
  absl::StatusOr<Window> WindowOf(const FrameRef& frame);

 private:
  const internal::ResultData& data_;
  const std::shared_ptr<Store> store_;
  const VideoSource video_source_;
  absl::flat_hash_map<std::string_view, const Video*> by_source_;
  absl::node_hash_map<std::int64_t, Timeline> timelines_;  // By video.
};

}  // namespace viva
