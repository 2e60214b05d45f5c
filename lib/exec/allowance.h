#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "core/stopwatch.h"
#include "plan/plan.h"

namespace viva {

// The fault of a row whose call the allowance refused. Evaluate leaves such a row out.
inline absl::Status Unaffordable() { return absl::ResourceExhaustedError("the budget is spent"); }
inline bool IsUnaffordable(const absl::Status& fault) {
  return fault.code() == absl::StatusCode::kResourceExhausted;
}

// What is left of a budget. Its time runs from when it is made. Thread-safe.
class Allowance {
 public:
  explicit Allowance(const Budget& budget) : budget_(budget) {}

  const Budget& budget() const { return budget_; }

  bool IsSpent() const {
    return is_broke_ || (budget_.calls && calls_ >= *budget_.calls) ||
           (budget_.seconds && watch_.seconds() >= *budget_.seconds);
  }

  // How many of these calls may be made.
  std::size_t Take(std::size_t calls) {
    const std::scoped_lock lock(mutex_);
    if (IsSpent()) return 0;
    if (budget_.calls) calls = std::min<std::size_t>(calls, *budget_.calls - calls_);
    calls_ += static_cast<std::int64_t>(calls);
    return calls;
  }

  // Before a service is called. A negative sum is given back. Once one is refused, all is spent.
  absl::Status Pay(double dollars) {
    constexpr double kRounding = 1e-12;
    const std::scoped_lock lock(mutex_);
    const double total = paid_ + dollars + budget_.dollars_a_second * watch_.seconds();
    if (dollars > 0 && budget_.dollars && total > *budget_.dollars * (1 + kRounding)) {
      is_broke_ = true;
      return Unaffordable();
    }
    paid_ += dollars;
    return absl::OkStatus();
  }

  // Rows were left out, which had these frames, or 0 for none.
  void Skip(const std::vector<std::int64_t>& frames) {
    const std::scoped_lock lock(mutex_);
    has_skipped_ = true;
    if (lists_frames_) skipped_.insert(skipped_.end(), frames.begin(), frames.end());
  }

  bool has_skipped() const { return has_skipped_; }

  // The frames that were left out since the last call, in order. None are listed before the first.
  std::vector<std::int64_t> TakeSkipped() {
    const std::scoped_lock lock(mutex_);
    lists_frames_ = true;
    std::ranges::sort(skipped_);
    return std::exchange(skipped_, {});
  }

 private:
  const Budget budget_;
  const Stopwatch watch_;
  std::mutex mutex_;
  std::atomic<std::int64_t> calls_ = 0;
  std::atomic<bool> has_skipped_ = false;
  std::atomic<bool> is_broke_ = false;
  double paid_ = 0;
  bool lists_frames_ = false;
  std::vector<std::int64_t> skipped_;
};

}  // namespace viva
