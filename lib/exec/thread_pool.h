#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace viva {

// A database's workers. All its statements share them, so together they use no more cores than one.
class ThreadPool {
 public:
  // 0 takes a thread for each core that the process may use.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  // Finishes all work first.
  ~ThreadPool();

  std::size_t size() const { return threads_.size(); }

  // First come, first served. `work` must not throw.
  void Submit(std::function<void()> work);

  // Whether the calling thread belongs to any pool.
  static bool OnWorker();

 private:
  void Serve(const std::stop_token& closing);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> queue_;
  std::vector<std::jthread> threads_;
};

}  // namespace viva
