#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "core/mutex.h"
#include "core/status.h"

namespace viva {

// The last few things that were asked for, of a kind that is too large to keep all of. Thread-safe.
template <typename Key, typename T>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

  // `load()` returns a StatusOr<T>. Meanwhile only the threads that want the same key wait.
  absl::StatusOr<std::shared_ptr<const T>> Get(const Key& key, const auto& load) {
    const std::shared_ptr<Entry> entry = EntryFor(key);
    const MutexLock loading(entry->mutex);
    if (!entry->value) {
      ASSIGN_OR_RETURN(T loaded, load());
      entry->value = std::make_shared<const T>(std::move(loaded));
    }
    return entry->value;
  }

 private:
  struct Entry {
    const Key key;
    Mutex mutex;
    std::shared_ptr<const T> value ABSL_GUARDED_BY(mutex);
  };

  std::shared_ptr<Entry> EntryFor(const Key& key) {
    const MutexLock lock(mutex_);
    if (const auto held = std::ranges::find(held_, key, &Entry::key); held != held_.end()) {
      std::rotate(held, held + 1, held_.end());
      return held_.back();
    }
    if (held_.size() == capacity_) held_.erase(held_.begin());
    return held_.emplace_back(std::make_shared<Entry>(key));
  }

  const std::size_t capacity_;
  Mutex mutex_;
  std::vector<std::shared_ptr<Entry>> held_ ABSL_GUARDED_BY(mutex_);  // The latest used is last.
};

}  // namespace viva
