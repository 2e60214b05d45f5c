#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "exec/operators/frame_rows.h"
#include "vision/background.h"

// How busy a table's rows look, going by thumbnails of frames about two seconds apart. Those frames
// need not be rows, so tables of any rate share the thumbnails in the cache. To rate some rows:
//
//     looks = ChooseLooks(rows, Spacing::kEven, table, context)
//     activity = Activity::Of(looks.frames, table, context)
//     scores = activity.Scores(rows)

namespace viva {

// The frames to make thumbnails of.
struct Looks {
  enum class Spacing : std::uint8_t {
    kKeyframes,  // Only keyframes, however far apart they are.
    kEven,       // Also frames between distant keyframes, which takes decoding their GOPs.
  };

  std::vector<std::int64_t> frames;  // Handles, in order.
  double seconds = 0;                // Of one core, to make or read their thumbnails.
  double seconds_apart = 0;          // On average.
  double seconds_to_scan = 0;        // Of one core, to decode all the rows instead.
};

// The looks on either side of each of `rows`, which are handles in order. Still images have none.
absl::StatusOr<Looks> ChooseLooks(std::span<const std::int64_t> rows, Looks::Spacing spacing,
                                  FrameRows& table, QueryContext& context);

// Where a row lies between two of some frames of its video, or beside the first or the last.
struct LookInterval {
  // None if the video has none of `frames`, which are handles in order.
  static std::optional<LookInterval> Of(std::int64_t row, std::span<const std::int64_t> frames);

  std::size_t nearest() const { return share < 0.5 ? before : after; }

  std::size_t before = 0;
  std::size_t after = 0;
  float share = 0;  // Of the way from one to the other.
};

class Activity {
 public:
  // Makes the thumbnails that the cache lacks, in at most half of a budget of time. They count as
  // decoding, and not as calls. A frame that cannot be read is passed over.
  static absl::StatusOr<Activity> Of(std::span<const std::int64_t> looks, FrameRows& table,
                                     QueryContext& context);

  // For each row, from 0 for the usual picture up to 1. NaN in a video with no thumbnail.
  std::vector<float> Scores(std::span<const std::int64_t> rows) const;
  // FrameThumbnail::kFeatures numbers for each row, or as many NaNs.
  std::vector<float> Features(std::span<const std::int64_t> rows) const;
  // Whether the picture seldom stands still, so that the scores may tell little.
  bool IsRestless() const;

 private:
  std::vector<std::int64_t> frames_;
  std::vector<FrameThumbnail> thumbnails_;
  std::vector<float> shares_;  // Of the foreground.
};

}  // namespace viva
