#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "export/tracks/path.h"
#include "export/tracks/tracking_calls.h"

namespace viva {

// The things that a result's rows are about, if they come from `tracks`, `crossings` or `visits`.
struct TrackedRows {
  struct Call {
    TrackingCall::Kind kind = TrackingCall::Kind::kTracks;
    Shape shape{};  // Its line or zone, if it has one.
    Point anchor = {0.5, 1};
  };

  struct Thing {
    std::int64_t number = 0;  // That of its first row, from 1, since a track_id is long.
    std::string label;
    std::size_t call = 0;
    std::vector<VideoPath> paths{};
  };

  struct Row {
    std::size_t call = 0;
    std::size_t thing = 0;
    const Video* video = nullptr;
    double time = 0;
    double duration = 0;
    std::string direction{};
  };

  // Finds them by running the result's query again from the cache, with more columns. Where that
  // cannot be done, as after Close, it reads what the result's own columns tell.
  static absl::StatusOr<TrackedRows> Of(const Result& result, const internal::ResultData& data,
                                        const RunOptions& options);

  struct Stretch {
    const VideoPath* path = nullptr;
    double from = 0;
    double until = 0;
  };

  // The parts of its thing's paths that the row's duration covers, which may lie in several files.
  std::vector<Stretch> StretchesOf(const Row& row) const;

  std::vector<Call> calls;  // Empty if the rows are of no tracks.
  std::vector<Thing> things;
  std::vector<std::optional<Row>> rows;  // One for each of the result's, unless there is no call.
  absl::Status failure;  // Why the things' paths are unknown, though the query has a call.
};

// The first column of paths, if there is one.
std::optional<std::size_t> PathColumnOf(const Result& result);

// The video of a row, by its first WINDOW, its first IMAGE or its column `video`. May be null.
const Video* VideoOfRow(const Result& result, std::size_t row, FrameLocator& locator);

}  // namespace viva
