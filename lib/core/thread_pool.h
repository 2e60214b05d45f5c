#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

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
  // It never shrinks.
  void GrowTo(std::size_t threads);

  // First come, first served, but the urgent before all others. `work` must not throw.
  void Submit(std::function<void()> work, bool is_urgent = false);

  // Whether the calling thread belongs to any pool.
  static bool OnWorker();

 private:
  void Serve(const std::stop_token& closing);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> queue_;
  std::size_t urgent_ = 0;  // At the front of the queue.
  std::atomic<std::size_t> size_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace viva
