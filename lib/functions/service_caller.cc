#include "functions/service_caller.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "absl/strings/numbers.h"
#include "core/status.h"

namespace viva {
namespace {

constexpr std::string_view kWaitPayload = "viva/wait";
constexpr double kMinCallsPerSecond = 1e-6;
constexpr double kFirstBackoffSeconds = 0.25;
constexpr double kMaxBackoffSeconds = 30;
constexpr std::chrono::milliseconds kCancelPollInterval(50);

std::chrono::nanoseconds Nanoseconds(double seconds) {
  return std::chrono::nanoseconds(std::llround(seconds * 1e9));
}

// Exponential backoff with jitter, so that calls that failed together do not retry together.
std::chrono::nanoseconds BackoffAfter(int failures) {
  std::random_device random;
  return Nanoseconds(std::min(kMaxBackoffSeconds, std::ldexp(kFirstBackoffSeconds, failures - 1)) *
                     std::uniform_real_distribution(0.5, 1.0)(random));
}

}  // namespace

absl::Status CheckService(const Service& service) {
  if (service.concurrency < 1 || service.concurrency > kMaxServiceConcurrency)
    return QueryError("its concurrency must lie between 1 and ", kMaxServiceConcurrency);
  if (!(service.calls_per_second.value_or(1) >= kMinCallsPerSecond))
    return QueryError("its rate must be above 0");
  if (service.retries < 0) return QueryError("its retries must be 0 or more");
  if (!(service.dollars >= 0) || std::isinf(service.dollars))
    return QueryError("its price in dollars must be 0 or more");
  return absl::OkStatus();
}

absl::Status WithWait(absl::Status failure, double seconds) {
  failure.SetPayload(kWaitPayload,
                     Refused("", seconds).GetPayload(kWaitPayload).value_or(absl::Cord()));
  return failure;
}

ServiceCaller::Values ServiceCaller::Call(const CallInput& input,
                                          absl::FunctionRef<Values()> attempt) {
  const double price = service_.dollars * static_cast<double>(input.size);
  Clock::time_point earliest;
  for (int failures = 0;; earliest = Clock::now() + BackoffAfter(++failures)) {
    RETURN_IF_ERROR(input.pay(price));
    if (absl::Status slot = AcquireSlot(earliest, input.cancelled); !slot.ok()) {
      input.pay(-price).IgnoreError();
      return slot;
    }
    Values values = Catching(kFunctionError, attempt);
    ReleaseSlot(values.status());
    if (values.ok() || IsFatal(values.status())) return values;
    if (input.cancelled && values.status().code() == kStopped) return values;
    if (absl::IsResourceExhausted(values.status())) input.pay(-price).IgnoreError();
    if (failures == service_.retries)
      return FunctionError(failures > 0 ? absl::StrCat("after ", failures + 1, " tries, ") : "",
                           values.status().message());
  }
}

void ServiceCaller::Resume() {
  const MutexLock lock(mutex_);
  fatal_ = absl::OkStatus();
}

absl::Status ServiceCaller::AcquireSlot(Clock::time_point earliest,
                                        const std::atomic<bool>& cancelled) {
  MutexLock lock(mutex_);
  for (auto now = Clock::now(); !cancelled; now = Clock::now()) {
    if (!fatal_.ok()) return fatal_;
    const Clock::time_point start = std::max(earliest, next_start_);
    if (now >= start && in_flight_ < service_.concurrency) {
      ++in_flight_;
      if (service_.calls_per_second)
        next_start_ = now + Nanoseconds(1 / *service_.calls_per_second);
      return absl::OkStatus();
    }
    const Clock::time_point poll = now + kCancelPollInterval;
    slot_released_.wait_until(lock, now < start ? std::min(start, poll) : poll);
  }
  return Stopped();
}

void ServiceCaller::ReleaseSlot(const absl::Status& outcome) {
  const MutexLock lock(mutex_);
  --in_flight_;
  if (IsFatal(outcome)) fatal_ = outcome;
  // The service may have said how many milliseconds to wait, as HTTP's Retry-After does.
  if (int wait = 0;
      absl::SimpleAtoi(std::string(outcome.GetPayload(kWaitPayload).value_or(absl::Cord())), &wait))
    next_start_ = std::max(next_start_, Clock::now() + std::chrono::milliseconds(wait));
  slot_released_.notify_all();
}

}  // namespace viva
