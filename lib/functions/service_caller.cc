#include "functions/service_caller.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "absl/strings/numbers.h"
#include "core/status.h"

namespace viva {
namespace {

constexpr int kMostConcurrency = 512;
constexpr double kFewestCallsASecond = 1e-6;
constexpr double kFirstPauseSeconds = 0.25;
constexpr double kLongestPauseSeconds = 30;
constexpr std::chrono::milliseconds kBetweenLooksAtStop(50);

std::chrono::nanoseconds Nanoseconds(double seconds) {
  return std::chrono::nanoseconds(std::llround(seconds * 1e9));
}

// It varies, so that calls that failed together do not come back together.
std::chrono::nanoseconds PauseAfter(int failures) {
  std::random_device chance;
  return Nanoseconds(std::min(kLongestPauseSeconds, std::ldexp(kFirstPauseSeconds, failures - 1)) *
                     std::uniform_real_distribution(0.5, 1.0)(chance));
}

}  // namespace

absl::Status CheckService(const Service& service) {
  if (service.concurrency < 1 || service.concurrency > kMostConcurrency)
    return QueryError("its concurrency must lie between 1 and ", kMostConcurrency);
  if (!(service.calls_per_second.value_or(1) >= kFewestCallsASecond))
    return QueryError("its rate must be above 0");
  if (service.retries < 0) return QueryError("its retries must be 0 or more");
  if (!(service.dollars >= 0) || std::isinf(service.dollars))
    return QueryError("its price in dollars must be 0 or more");
  return absl::OkStatus();
}

ServiceCaller::Values ServiceCaller::Call(const CallInput& input,
                                          absl::FunctionRef<Values()> attempt) {
  const double price = service_.dollars * static_cast<double>(input.size);
  Clock::time_point earliest;
  for (int failures = 0;; earliest = Clock::now() + PauseAfter(++failures)) {
    RETURN_IF_ERROR(input.pay(price));
    if (!Enter(earliest, input.cancelled)) {
      input.pay(-price).IgnoreError();
      return Stopped();
    }
    Values values = Catching(kFunctionError, attempt);
    Leave(values.status());
    if (values.ok()) return values;
    if (absl::IsResourceExhausted(values.status())) input.pay(-price).IgnoreError();
    if (failures == service_.retries)
      return FunctionError(failures > 0 ? absl::StrCat("after ", failures + 1, " tries, ") : "",
                           values.status().message());
  }
}

bool ServiceCaller::Enter(Clock::time_point earliest, const std::atomic<bool>& cancelled) {
  std::unique_lock lock(mutex_);
  for (auto now = Clock::now(); !cancelled; now = Clock::now()) {
    const Clock::time_point start = std::max(earliest, next_start_);
    if (now >= start && under_way_ < service_.concurrency) {
      ++under_way_;
      if (service_.calls_per_second)
        next_start_ = now + Nanoseconds(1 / *service_.calls_per_second);
      return true;
    }
    left_.wait_until(
        lock, now < start ? std::min(start, now + kBetweenLooksAtStop) : now + kBetweenLooksAtStop);
  }
  return false;
}

void ServiceCaller::Leave(const absl::Status& outcome) {
  const std::scoped_lock lock(mutex_);
  --under_way_;
  if (int wait = 0;
      absl::SimpleAtoi(std::string(outcome.GetPayload("viva/wait").value_or(absl::Cord())), &wait))
    next_start_ = std::max(next_start_, Clock::now() + std::chrono::milliseconds(wait));
  left_.notify_all();
}

}  // namespace viva
