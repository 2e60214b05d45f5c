#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "core/bound_expr.h"
#include "core/lru_cache.h"
#include "media/frame_index.h"
#include "store/catalog.h"

namespace viva {

// Gives the kernels of one statement the times of frames, without decoding. It must not outlive
// `catalog`. Thread-safe.
class FrameClock {
 public:
  using Load = std::function<absl::StatusOr<Timeline>(const Video& video)>;
  // A callback for some rows of one video and their times. If it fails, so do those rows.
  using Visit = absl::FunctionRef<absl::Status(const Video& video, const Rows& rows,
                                               std::span<const double> times)>;

  FrameClock(const Catalog& catalog, Load load);

  absl::StatusOr<std::shared_ptr<const Timeline>> TimelineOf(const Video& video) {
    return timelines_.Get(video.id, [&] { return load_(video); });
  }

  // Visits each video that `frames` has rows of, if it is `wanted`.
  void ForEachVideo(const Column& frames, absl::FunctionRef<bool(const Video&)> wanted,
                    Faults& faults, Visit visit);

  // For each frame, the number of the one in its table's row before; see Timeline::RowBefore.
  Column RowsBefore(const Column& frames, Faults& faults);

 private:
  const Catalog& catalog_;
  const Load load_;
  LruCache<std::int64_t, Timeline> timelines_;  // By video.
};

}  // namespace viva
