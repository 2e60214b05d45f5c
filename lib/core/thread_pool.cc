#include "core/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace viva {
namespace {

thread_local bool on_worker = false;

int UsableCores() {
#ifdef __linux__
  if (cpu_set_t cores; sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

ThreadPool::ThreadPool(int threads) { GrowTo(threads == 0 ? UsableCores() : threads); }

void ThreadPool::GrowTo(std::size_t threads) {
  const std::scoped_lock lock(mutex_);
  for (; size_ < threads; ++size_) {
    threads_.emplace_back([this](const std::stop_token& closing) { Serve(closing); });
  }
}

ThreadPool::~ThreadPool() {
  for (std::jthread& thread : threads_) thread.request_stop();
}

void ThreadPool::Submit(std::function<void()> work, bool is_urgent) {
  {
    const std::scoped_lock lock(mutex_);
    const std::size_t place = is_urgent ? urgent_++ : queue_.size();
    queue_.insert(queue_.begin() + static_cast<std::ptrdiff_t>(place), std::move(work));
  }
  changed_.notify_one();
}

bool ThreadPool::OnWorker() { return on_worker; }

void ThreadPool::Serve(const std::stop_token& closing) {
  on_worker = true;
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, closing, [this] { return !queue_.empty(); })) {
    std::function<void()> work = std::move(queue_.front());
    queue_.pop_front();
    urgent_ -= urgent_ > 0;
    lock.unlock();
    std::exchange(work, nullptr)();  // What it holds is let go before the lock is taken.
    lock.lock();
  }
}

}  // namespace viva
