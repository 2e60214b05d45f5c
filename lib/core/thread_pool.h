#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "core/mutex.h"

namespace viva {

// Thread-safe.
class ThreadPool {
 public:
  // 0 takes a thread for each core that the process may use.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  // Finishes all work first.
  ~ThreadPool();

  std::size_t size() const { return size_; }
  // The pool never shrinks.
  void GrowTo(std::size_t threads);

  // First come, first served, but the urgent before all others. `work` must not throw.
  void Submit(std::function<void()> work, bool is_urgent = false);

  // Whether the calling thread belongs to any pool.
  static bool OnWorker();

 private:
  void Serve();

  Mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_ ABSL_GUARDED_BY(mutex_);
  std::size_t urgent_ ABSL_GUARDED_BY(mutex_) = 0;  // The urgent work is at the front of the queue.
  bool is_closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::atomic<std::size_t> size_ = 0;
  std::vector<std::jthread> threads_
      ABSL_GUARDED_BY(mutex_);  // Last, so that they are joined first.
};

}  // namespace viva
