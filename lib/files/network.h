#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "core/mutex.h"
#include "core/thread_pool.h"
#include "files/file_manager.h"

namespace viva {

// The requests of one statement. They run on threads of its own, are tried again where that may
// help, and fail in words that hold no credentials. Thread-safe.
class Network {
 public:
  static constexpr int kRequestsAtOnce = 16;

  // While the constructing thread waits, it calls `poll`, whose failure stops everything.
  using Poll = std::function<absl::Status()>;

  Network(std::shared_ptr<FileManager> manager, Poll poll)
      : manager_(std::move(manager)), poll_(std::move(poll)) {}
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network() { Stop(); }

  const std::shared_ptr<FileManager>& manager() const { return manager_; }

  // Runs `work` on one of its threads, even after a stop. It must not throw, or own the Network.
  void Start(std::function<void()> work, bool is_urgent);
  // For `work`: runs `request(remote, url)` until it succeeds or is hopeless. `progress`, if it
  // grows, shows that a failed try was not in vain. It fails with kStopped,
  // NotFoundError, DeadlineExceededError for trouble that may pass, or else kMediaError.
  using Request = absl::FunctionRef<absl::Status(RemoteFiles& remote, const std::string& url)>;
  absl::Status Try(const std::string& name, Request request, const std::int64_t& progress = 0);

  // Guards the state that `work` shares with the threads that wait for it.
  Mutex& mutex() ABSL_LOCK_RETURNED(mutex_) { return mutex_; }
  // Wakes the callers of Await after a change to that state.
  void Notify() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { changed_.notify_all(); }
  // Waits until `is_ready`, which runs with mutex() held. Fails after a stop.
  absl::Status Await(absl::FunctionRef<bool()> is_ready) ABSL_LOCKS_EXCLUDED(mutex_);

  std::stop_token stop_token() const { return stop_.get_token(); }
  void Stop();
  // For long work that waits for nothing. It fails once there is a stop.
  absl::Status CheckStop();
  // Requires the constructing thread. What has been started goes on.
  void EndPolling() { poll_ = nullptr; }

  void CountBytes(std::int64_t bytes) { bytes_ += bytes; }
  // Since the last call.
  std::int64_t TakeBytesFetched() { return bytes_.exchange(0); }

 private:
  absl::Status TryOnce(const std::string& url, Request request);

  const std::shared_ptr<FileManager> manager_;
  const std::thread::id owner_ = std::this_thread::get_id();
  Poll poll_;
  std::stop_source stop_;
  std::atomic<std::int64_t> bytes_ = 0;

  Mutex mutex_;
  std::condition_variable changed_;
  // By origin: the errors of the requests that have given up since one got an answer.
  absl::flat_hash_map<std::string, std::vector<absl::Status>> failures_ ABSL_GUARDED_BY(mutex_);
  // By origin: the time that its Retry-After has named.
  absl::flat_hash_map<std::string, absl::Time> busy_until_ ABSL_GUARDED_BY(mutex_);

  std::once_flag started_;
  std::unique_ptr<RemoteFiles> http_;
  std::unique_ptr<ThreadPool> pool_;  // Last, so that its work ends first.
};

// An error of Network::Try, as users get it.
absl::Status AsMediaError(const absl::Status& status);

}  // namespace viva
