#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "core/status.h"

namespace viva {

// The last few things that were asked for, of a kind that is too large to keep all of. Thread-safe.
template <typename Key, typename T>
class Recent {
 public:
  explicit Recent(std::size_t capacity) : capacity_(capacity) {}

  // `load()` returns a StatusOr<T>. It runs outside the lock, so two threads may both run it.
  absl::StatusOr<std::shared_ptr<const T>> Get(const Key& key, const auto& load) {
    std::unique_lock lock(mutex_);
    if (const auto held = std::ranges::find(held_, key, &Entry::first); held != held_.end()) {
      std::rotate(held, held + 1, held_.end());
      return held_.back().second;
    }
    lock.unlock();
    ASSIGN_OR_RETURN(T loaded, load());
    lock.lock();
    if (held_.size() == capacity_) held_.erase(held_.begin());
    return held_.emplace_back(key, std::make_shared<const T>(std::move(loaded))).second;
  }

 private:
  using Entry = std::pair<Key, std::shared_ptr<const T>>;

  const std::size_t capacity_;
  std::mutex mutex_;
  std::vector<Entry> held_;  // The most recently used is last.
};

}  // namespace viva
