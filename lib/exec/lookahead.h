#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/recent.h"
#include "exec/video_access.h"

namespace viva {

// Fetches for a step's tasks before they start, in their order, and only so far ahead that the
// cache still holds the bytes by then. Thread-safe.
class Lookahead {
 public:
  // What one task will read.
  struct Wish;

  Lookahead(Archive archive, std::size_t most_tasks);

  // For some frames of a remote video. Null where that fails, which the task's reader will report.
  std::shared_ptr<Wish> WishFor(const Video& video, std::span<const std::uint32_t> frames);
  void Add(const std::vector<std::shared_ptr<Wish>>& wishes);
  // Its task has started, which makes room for others.
  void Use(Wish& wish);

  // Whether it has had wishes, and could be fetching for more than it has.
  bool IsHungry() const;

 private:
  // Requires the mutex.
  bool HasRoom(int share) const;
  void Refill(std::unique_lock<std::mutex>& lock);

  const Archive archive_;
  const std::size_t most_tasks_;
  const std::int64_t most_bytes_;
  Recent<const Video*, MappedVideo> videos_{4};

  mutable std::mutex mutex_;
  bool has_had_any_ = false;
  std::deque<std::shared_ptr<Wish>> waiting_;
  // Of those that were asked for, and whose tasks have not started.
  std::size_t tasks_ahead_ = 0;
  std::int64_t bytes_ahead_ = 0;
};

}  // namespace viva
