#pragma once

#include <chrono>
#include <condition_variable>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/function.h"
#include "core/mutex.h"

namespace viva {

inline constexpr int kMaxServiceConcurrency = 512;

// Fails for a setting that is out of range.
absl::Status CheckService(const Service& service);

// As after viva::Refused, no call starts for so many seconds. But this attempt is paid for.
absl::Status WithWait(absl::Status failure, double seconds);

// Calls a remote service within its limits on concurrency and rate, charges the budget for each
// attempt, and retries failures. Thread-safe.
class ServiceCaller {
 public:
  using Values = absl::StatusOr<std::vector<Value>>;

  explicit ServiceCaller(const Service& service) : service_(service) {}

  // Fails with the error of `input.pay`, with Stopped(), or with the last attempt's message.
  Values Call(const CallInput& input, absl::FunctionRef<Values()> attempt);

  // Once an attempt's error IsFatal, every call fails with it and makes no attempt, until this.
  void Resume();

 private:
  using Clock = std::chrono::steady_clock;

  // Waits until the limits allow a call, and at least until `earliest`.
  absl::Status AcquireSlot(Clock::time_point earliest, const std::atomic<bool>& cancelled);
  void ReleaseSlot(const absl::Status& outcome);

  const Service service_;
  Mutex mutex_;
  std::condition_variable slot_released_;
  int in_flight_ ABSL_GUARDED_BY(mutex_) = 0;
  Clock::time_point next_start_ ABSL_GUARDED_BY(mutex_);
  absl::Status fatal_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
