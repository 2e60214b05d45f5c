#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "core/mutex.h"
#include "core/stopwatch.h"
#include "plan/plan.h"

namespace viva {

// The fault of a row whose call the budget refused. Evaluate leaves such a row out.
inline absl::Status OverBudget() { return absl::ResourceExhaustedError("the budget is spent"); }
inline bool IsOverBudget(const absl::Status& fault) {
  return fault.code() == absl::StatusCode::kResourceExhausted;
}

// What a query may still spend on calls. The clock starts at construction. Thread-safe.
class Budget {
 public:
  explicit Budget(const BudgetLimits& limits) : limits_(limits) {}

  const BudgetLimits& limits() const { return limits_; }

  bool IsSpent() const {
    return is_out_of_dollars_ || (limits_.calls && calls_ >= *limits_.calls) ||
           (limits_.seconds && watch_.seconds() >= *limits_.seconds);
  }

  // Reserves up to `calls` calls, and returns how many were granted.
  std::size_t Take(std::size_t calls) {
    const MutexLock lock(mutex_);
    if (IsSpent()) return 0;
    if (limits_.calls) calls = std::min<std::size_t>(calls, *limits_.calls - calls_);
    calls_ += static_cast<std::int64_t>(calls);
    return calls;
  }

  // Pays before a service is called. A negative sum is a refund. One refusal spends the budget.
  absl::Status Pay(double dollars) {
    constexpr double kRounding = 1e-12;
    const MutexLock lock(mutex_);
    const double total = paid_ + dollars + limits_.dollars_a_second * watch_.seconds();
    if (dollars > 0 && limits_.dollars && total > *limits_.dollars * (1 + kRounding)) {
      is_out_of_dollars_ = true;
      return OverBudget();
    }
    paid_ += dollars;
    return absl::OkStatus();
  }

  // Notes that rows were left out. `frames` has their handles, with 0 for a row without a frame.
  void Skip(const std::vector<std::int64_t>& frames) {
    const MutexLock lock(mutex_);
    has_skipped_ = true;
    if (lists_frames_) skipped_.insert(skipped_.end(), frames.begin(), frames.end());
  }

  bool has_skipped() const { return has_skipped_; }

  // Returns the frames left out since the last call, in order. The first call starts the listing.
  std::vector<std::int64_t> TakeSkipped() {
    const MutexLock lock(mutex_);
    lists_frames_ = true;
    std::ranges::sort(skipped_);
    return std::exchange(skipped_, {});
  }

 private:
  const BudgetLimits limits_;
  const Stopwatch watch_;
  Mutex mutex_;
  std::atomic<std::int64_t> calls_ = 0;
  std::atomic<bool> has_skipped_ = false;
  std::atomic<bool> is_out_of_dollars_ = false;
  double paid_ ABSL_GUARDED_BY(mutex_) = 0;
  bool lists_frames_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::int64_t> skipped_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
