#pragma once

#include <mutex>

#include "absl/base/thread_annotations.h"

namespace viva {

// std::mutex, annotated so that Clang checks each use of a member that is ABSL_GUARDED_BY it.
// absl::Mutex would serve, but the releases of Abseil that we build on lock it in different ways.
class ABSL_LOCKABLE Mutex : public std::mutex {};

// Holds a Mutex for a scope. A std::condition_variable can wait on it.
class ABSL_SCOPED_LOCKABLE MutexLock : public std::unique_lock<std::mutex> {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : unique_lock(mutex) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() = default;

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { unique_lock::lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { unique_lock::unlock(); }
};

}  // namespace viva
