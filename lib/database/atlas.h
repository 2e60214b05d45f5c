#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "database/result_data.h"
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

// Finds the videos and frames that a result speaks of. It keeps the timelines that it reads, which
// last as long as it does. Not thread-safe.
class Atlas {
 public:
  explicit Atlas(const internal::ResultData& data, Network::Poll poll = {})
      : data_(data),
        store_(data.OpenStore()),
        archive_(data.ArchiveWith(store_, std::move(poll))) {}

  const Archive& archive() const { return archive_; }

  // Null if no table has it. Of several that do, it takes the first that the query read.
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
  const Archive archive_;
  absl::flat_hash_map<std::string_view, const Video*> by_source_;
  absl::node_hash_map<std::int64_t, Timeline> timelines_;  // By video.
};

}  // namespace viva
