#include "files/network.h"

#include <algorithm>
#include <chrono>
#include <random>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "core/status.h"
#include "core/stopwatch.h"
#include "files/http.h"
#include "files/url.h"

namespace viva {
namespace {

// A server that fails one request in five then loses one read in 400,000.
constexpr int kMostTries = 8;
constexpr double kMostTimeouts = 3;
constexpr double kFirstPause = 0.05;
constexpr double kLongestPause = 2;
constexpr std::chrono::milliseconds kPollInterval{50};

// A server that asks for a longer wait is given up on, and not asked sooner.
constexpr absl::Duration kLongestRetryAfter = absl::Minutes(5);

absl::Status Redacted(const absl::Status& status, const std::string& url) {
  if (status.ok() || status.code() == kStopped) return status;
  const std::string message = WithoutSecrets(status.message(), url);
  return absl::IsNotFound(status) ? absl::NotFoundError(message) : MediaError(message);
}

}  // namespace

absl::Status AsMediaError(const absl::Status& status) {
  return status.ok() || status.code() == kStopped ? status : MediaError(status.message());
}

void Network::Start(std::function<void()> work, bool is_urgent) {
  std::call_once(started_, [this] {
    http_ = MakeHttpFiles(manager_->options().timeout_seconds);
    pool_ = std::make_unique<ThreadPool>(kRequestsAtOnce);
  });
  pool_->Submit(std::move(work), is_urgent);
}

absl::Status Network::TryOnce(const std::string& url, Request request) {
  if (stop_.stop_requested()) return Stopped();
  const bool is_glob = absl::StrContains(Clean(url).name, '*');
  RemoteFiles* remote = manager_->options().files.get();
  if (IsHttp(url) && !(is_glob && remote)) remote = http_.get();
  if (!remote) return MediaError("only http:// and https:// are read without RemoteOptions::files");
  const absl::Status status = Catching(kMediaError, [&] { return request(*remote, url); });
  return stop_.stop_requested() && !status.ok() ? Stopped() : status;
}

absl::Status Network::Try(const std::string& name, Request request, const std::int64_t& progress) {
  const std::string url = manager_->WithCredentials(name);
  const std::string origin(OriginOf(name));
  std::minstd_rand random(std::random_device{}());
  Stopwatch watch;
  for (int tries = 1;; ++tries) {
    const std::int64_t before = progress;
    MutexLock lock(mutex_);
    // Else a table of 10,000 videos would wait for a dead server 10,000 times.
    if (failures_[origin].size() >= kRequestsAtOnce) return failures_[origin].back();
    while (busy_until_[origin] > absl::Now() && !stop_.stop_requested()) {
      const absl::Duration left = busy_until_[origin] - absl::Now();
      if (left > kLongestRetryAfter)
        return absl::DeadlineExceededError(
            absl::StrCat("the server is busy, and asks to be left alone for ",
                         absl::ToInt64Minutes(left), " minutes"));
      changed_.wait_for(lock, absl::ToChronoMilliseconds(left) + kPollInterval);
      watch = {};
    }
    lock.unlock();
    const absl::Status status = TryOnce(url, request);
    lock.lock();
    if (!absl::IsUnavailable(status)) {
      failures_.erase(origin);
      return Redacted(status, url);
    }
    if (const absl::Duration wait = RetryAfterIn(status); wait > absl::ZeroDuration())
      busy_until_[origin] = std::max(busy_until_[origin], absl::Now() + wait);
    if (progress > before) {
      tries = 1;
      watch = {};
    }
    if (tries == kMostTries ||
        watch.seconds() > kMostTimeouts * manager_->options().timeout_seconds) {
      return failures_[origin].emplace_back(absl::DeadlineExceededError(
          absl::StrCat(WithoutSecrets(status.message(), url), ", after ", tries, " tries")));
    }
    const double pause = std::min(kLongestPause, kFirstPause * (1 << (tries - 1))) *
                         std::uniform_real_distribution(0.5, 1.0)(random);
    changed_.wait_for(lock, std::chrono::duration<double>(pause),
                      [this] { return stop_.stop_requested(); });
  }
}

absl::Status Network::Await(absl::FunctionRef<bool()> is_ready) {
  while (true) {
    {
      MutexLock lock(mutex_);
      changed_.wait_for(lock, kPollInterval, [&] { return is_ready() || stop_.stop_requested(); });
      if (is_ready()) return absl::OkStatus();
    }
    RETURN_IF_ERROR(CheckStop());
  }
}

absl::Status Network::CheckStop() {
  if (std::this_thread::get_id() == owner_ && poll_ && !poll_().ok()) Stop();
  return stop_.stop_requested() ? Stopped() : absl::OkStatus();
}

void Network::Stop() {
  stop_.request_stop();
  const MutexLock lock(mutex_);
  Notify();
}

}  // namespace viva
