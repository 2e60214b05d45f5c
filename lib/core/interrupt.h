#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "absl/status/status.h"

// Stops long loops that have no Status to return: comparators, kernels, and walks over expressions.

namespace viva {

// While it lives, CheckInterrupt on this thread asks `poll`.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<absl::Status()> poll);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  friend void CheckInterrupt();

  std::function<absl::Status()> poll_;
  InterruptScope* outer_;
};

// Throws Interrupted, which Catching turns back into a Status, if the innermost scope's poll fails.
// It takes about as long as reading the clock.
void CheckInterrupt();

// CheckInterrupt for a loop whose steps take nanoseconds: only every so many calls check.
class InterruptCounter {
 public:
  void operator()() {
    if (++steps_ % kStepsPerCheck == 0) CheckInterrupt();
  }

 private:
  static constexpr std::uint32_t kStepsPerCheck = 1024;

  std::uint32_t steps_ = 0;
};

}  // namespace viva
