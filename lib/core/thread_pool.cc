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
  const MutexLock lock(mutex_);
  for (; size_ < threads; ++size_) threads_.emplace_back([this] { Serve(); });
}

ThreadPool::~ThreadPool() {
  const MutexLock lock(mutex_);
  is_closing_ = true;
  changed_.notify_all();
}

void ThreadPool::Submit(std::function<void()> work, bool is_urgent) {
  {
    const MutexLock lock(mutex_);
    const std::size_t place = is_urgent ? urgent_++ : queue_.size();
    queue_.insert(queue_.begin() + static_cast<std::ptrdiff_t>(place), std::move(work));
  }
  changed_.notify_one();
}

bool ThreadPool::OnWorker() { return on_worker; }

void ThreadPool::Serve() {
  on_worker = true;
  MutexLock lock(mutex_);
  while (true) {
    while (queue_.empty() && !is_closing_) changed_.wait(lock);
    if (queue_.empty()) return;
    std::function<void()> work = std::move(queue_.front());
    queue_.pop_front();
    urgent_ -= urgent_ > 0;
    lock.unlock();
    std::exchange(work, nullptr)();  // The work's captures are destroyed without the lock.
    lock.lock();
  }
}

}  // namespace viva
