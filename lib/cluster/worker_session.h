#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "cluster/messages.h"
#include "core/gpu.h"
#include "core/lru_cache.h"
#include "core/mutex.h"
#include "video/video_source.h"

namespace viva {

// The frames that a worker decoded last, for the next call on the same rows. Thread-safe.
class FrameCache {
 public:
  using Key = std::pair<std::int64_t, std::int64_t>;  // The segment and the frame's number.

  // The most pixels that a driver puts in a task whose frames are kept.
  static constexpr std::size_t kPixelsPerTask = 64 << 20;

  // A thread has a few tasks in flight, and those of other queries come between them.
  explicit FrameCache(std::size_t threads) : most_pixels_(4 * threads * kPixelsPerTask) {}

  // Returns null if the frame is not cached.
  FramePtr Find(Key key) const;
  void Add(Key key, const FramePtr& frame);

 private:
  const std::size_t most_pixels_;
  mutable Mutex mutex_;
  absl::flat_hash_map<Key, FramePtr> frames_ ABSL_GUARDED_BY(mutex_);
  std::deque<Key> oldest_first_ ABSL_GUARDED_BY(mutex_);
  std::size_t pixels_ ABSL_GUARDED_BY(mutex_) = 0;
};

// Serves a request of kind kSample, kDigest, kIndex or kReindex. An error does not name the file.
absl::StatusOr<WorkerResponse> Examine(WorkerRequest::Kind kind, const std::string& source,
                                       Files& files, const std::stop_token& stop = {});

// What a cluster worker keeps for one statement: the videos that it has opened. Thread-safe.
class WorkerSession {
 public:
  WorkerSession(VideoSource video_source, std::size_t threads, FrameCache& kept)
      : video_source_(std::move(video_source)), kept_(kept), open_(2 * threads) {}

  const VideoSource& video_source() const { return video_source_; }

  // Decodes the request's frames once, a batch at a time, and runs the function on its rows.
  // `catalog` has the request's videos.
  absl::Status Call(const std::shared_ptr<Function>& function, const WorkerRequest& request,
                    const std::shared_ptr<const Catalog>& catalog, const Gpus& gpus,
                    WorkerResponse& response);

 private:
  const VideoSource video_source_;
  FrameCache& kept_;
  LruCache<std::int64_t, OpenSegment> open_;  // By video.
  Claims claims_;
  const std::shared_ptr<Intermediates> intermediates_ =
      std::make_shared<Intermediates>(nullptr, claims_);
};

}  // namespace viva
