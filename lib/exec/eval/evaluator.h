#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "core/batch.h"
#include "core/bound_expr.h"
#include "core/mutex.h"

namespace viva {

struct JoinTables;
class AdaptiveFilter;

// How far an evaluation may go to learn the value of a call.
enum class Effort : std::uint8_t { kCacheOnly, kNoPixels, kAll };

// The fault of a row that needs more effort.
inline absl::Status Pending() { return absl::NotFoundError(""); }
inline bool IsPending(const absl::Status& fault) {
  return fault.code() == absl::StatusCode::kNotFound;
}

// An expression's values for some rows, or one value if it is a constant.
struct Outcome {
  Column values;
  Faults faults;
};

// The rows of one batch that each hint substitution has decided. A row stays decided even if the
// query later computes the real value, since it might otherwise need pixels that were never decoded
// for it. Threads may work on different rows at once.
class SubstitutedRows {
 public:
  std::span<std::uint8_t> FlagsOf(const BoundExpr& substitution, std::size_t size) {
    const MutexLock lock(mutex_);
    return flags_.try_emplace(substitution.id, size).first->second;
  }

 private:
  Mutex mutex_;
  absl::node_hash_map<std::string, std::vector<std::uint8_t>> flags_ ABSL_GUARDED_BY(mutex_);
};

// Counts the rows of a condition's outcome that have a value, and those that are true.
std::pair<std::size_t, std::size_t> CountTruths(const Outcome& outcome, std::size_t size);

// The items at these positions.
template <typename Items>
auto Pick(const Items& items, std::span<const std::uint32_t> places) {
  std::vector<typename Items::value_type> picked(places.size());
  std::ranges::transform(places, picked.begin(), [&](std::uint32_t place) { return items[place]; });
  return picked;
}

// Evaluates expressions over chosen rows of a batch. Rows must rise strictly.
//
// A row without a value, whether it is pending or has failed, is carried along as a fault. AND and
// OR drop the fault if another operand decides the row, so their order changes only the cost.
class Evaluator {
 public:
  // Gives a call's values, from its arguments' values for the same rows.
  using Caller = std::function<Outcome(const BoundExpr& call, std::span<const Column> args,
                                       const Rows& rows, Effort)>;

  // For expressions without calls.
  Evaluator(const Batch& input, const JoinTables& tables) : input_(input), tables_(tables) {}
  Evaluator(const Batch& input, const JoinTables& tables, Caller caller,
            AdaptiveFilter& adaptive_filter, SubstitutedRows& substituted)
      : input_(input),
        tables_(tables),
        caller_(std::move(caller)),
        adaptive_filter_(&adaptive_filter),
        substituted_(&substituted) {}

  Outcome Evaluate(const BoundExpr& expr, const Rows& rows, Effort effort = Effort::kAll) const;
  // Evaluates a condition as WHERE does, where NULL rejects a row. Gives a value for each row.
  Outcome Filter(const BoundExpr& condition, const Rows& rows, Effort effort = Effort::kAll) const;

 private:
  std::vector<Column> Arguments(const BoundExpr& expr, const Rows& rows, Effort effort,
                                Faults& faults) const;
  Outcome Junction(const BoundExpr& expr, const Rows& rows, Effort effort, bool null_decides) const;
  Outcome Case(const BoundExpr& expr, const Rows& rows, Effort effort) const;
  Outcome ApplySubstitution(const BoundExpr& expr, const Rows& rows, Effort effort) const;
  Outcome Coalesce(const BoundExpr& expr, const Rows& rows, Effort effort) const;
  Outcome Call(const BoundExpr& expr, const Rows& rows, Effort effort) const;
  // For lambdas and join probes, which take their arguments as a batch.
  Outcome OverArguments(const BoundExpr& expr, const Rows& rows, Effort effort) const;
  Outcome ProbeJoin(const BoundExpr& expr, Batch args) const;
  Outcome MapElements(const BoundExpr& expr, const Batch& args) const;

  const Batch& input_;
  const JoinTables& tables_;
  Caller caller_;
  AdaptiveFilter* adaptive_filter_ = nullptr;
  SubstitutedRows* substituted_ = nullptr;
};

}  // namespace viva
