#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "core/lru_cache.h"
#include "core/mutex.h"
#include "video/video_source.h"

namespace viva {

// Downloads the bytes of a node's tasks before they start, in their order, and only so far ahead
// that the block cache still holds the bytes by then. Thread-safe.
class Prefetcher {
 public:
  // The byte ranges that one task will read.
  struct Request;

  Prefetcher(VideoSource video_source, std::size_t most_tasks);

  // Maps frames of a remote video to bytes. Null if that fails, which the task's reader reports.
  std::shared_ptr<Request> RequestFor(const Video& video, std::span<const std::uint32_t> frames);
  void Add(const std::vector<std::shared_ptr<Request>>& requests);
  // Notes that the request's task has started, which makes room for others.
  void Use(Request& request);

  // Whether there have been requests, and there is room to fetch for more.
  bool WantsRequests() const;

 private:
  // Whether less than 1 / `share` of the limits is in use.
  bool HasRoom(int share) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Starts the waiting requests that fit, if HasRoom(share).
  void Refill(int share) ABSL_LOCKS_EXCLUDED(mutex_);

  const VideoSource video_source_;
  const std::size_t most_tasks_;
  const std::int64_t most_bytes_;
  LruCache<const Video*, MappedVideo> videos_{4};

  mutable Mutex mutex_;
  bool has_had_any_ ABSL_GUARDED_BY(mutex_) = false;
  std::deque<std::shared_ptr<Request>> waiting_ ABSL_GUARDED_BY(mutex_);
  // These count the requests that are being fetched, and whose tasks have not started.
  std::size_t tasks_ahead_ ABSL_GUARDED_BY(mutex_) = 0;
  std::int64_t bytes_ahead_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace viva
