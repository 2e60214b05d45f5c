#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/function.h"

namespace viva {

// Fails for settings that make no sense.
absl::Status CheckService(const Service& service);

// Makes a service's calls: no more at once and no faster than it allows, paid for, and tried again.
// Thread-safe.
class ServiceCaller {
 public:
  using Values = absl::StatusOr<std::vector<Value>>;

  explicit ServiceCaller(const Service& service) : service_(service) {}

  // Fails with what `input.pay` does, with Stopped, or with the last try's words.
  Values Call(const CallInput& input, absl::FunctionRef<Values()> attempt);

 private:
  using Clock = std::chrono::steady_clock;

  // Waits for a turn, which starts no sooner than `earliest`. False if it is cancelled.
  bool Enter(Clock::time_point earliest, const std::atomic<bool>& cancelled);
  void Leave(const absl::Status& outcome);

  const Service service_;
  std::mutex mutex_;
  std::condition_variable left_;
  int under_way_ = 0;
  Clock::time_point next_start_;
};

}  // namespace viva
