#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "core/batch.h"
#include "core/term.h"

namespace viva {

struct JoinTables;
class Tactics;

// How far an evaluation may go to learn the value of a call.
enum class Effort : std::uint8_t { kCacheOnly, kNoPixels, kAll };

// The fault of a row that needs more effort.
inline absl::Status Pending() { return absl::NotFoundError(""); }
inline bool IsPending(const absl::Status& fault) {
  return fault.code() == absl::StatusCode::kNotFound;
}

// A term's values for some rows; one value if the term is a constant.
struct Outcome {
  Column values;
  Faults faults;
};

// The rows of one batch that each inference has decided. A row stays so, even if the query comes to
// compute what was inferred: else it might need pixels that were never decoded for it. Threads may
// work on different rows at once.
class InferredRows {
 public:
  std::span<std::uint8_t> FlagsOf(const Term& inference, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    return flags_.try_emplace(inference.id, size).first->second;
  }

 private:
  std::mutex mutex_;
  absl::node_hash_map<std::string, std::vector<std::uint8_t>> flags_;
};

// Of the first `size` rows of a condition's outcome: those that have a value, and those that are
// true.
std::pair<std::size_t, std::size_t> CountTruths(const Outcome& outcome, std::size_t size);

// The rows at these places.
Rows Pick(const Rows& rows, const Rows& places);

// Evaluates terms over chosen rows of a batch. Rows must rise strictly.
//
// A row without a value, whether it is pending or has failed, is carried along as a fault. AND and
// OR drop the fault if another operand decides the row, so their order changes only the cost.
class Evaluator {
 public:
  // Gives a call's values, from its arguments' values for the same rows.
  using Caller = std::function<Outcome(const Term& call, std::span<const Column> args,
                                       const Rows& rows, Effort)>;

  // For terms without calls.
  Evaluator(const Batch& input, const JoinTables& tables) : input_(input), tables_(tables) {}
  Evaluator(const Batch& input, const JoinTables& tables, Caller caller, Tactics& tactics,
            InferredRows& inferred)
      : input_(input),
        tables_(tables),
        caller_(std::move(caller)),
        tactics_(&tactics),
        inferred_(&inferred) {}

  Outcome Evaluate(const Term& term, const Rows& rows, Effort effort = Effort::kAll) const;
  // As WHERE sees a condition: NULL rejects a row just as FALSE does. It gives a value for each
  // row.
  Outcome Filter(const Term& condition, const Rows& rows, Effort effort = Effort::kAll) const;

 private:
  std::vector<Column> Arguments(const Term& term, const Rows& rows, Effort effort,
                                Faults& faults) const;
  Outcome Junction(const Term& term, const Rows& rows, Effort effort, bool null_decides) const;
  Outcome Case(const Term& term, const Rows& rows, Effort effort) const;
  Outcome Infer(const Term& term, const Rows& rows, Effort effort) const;  // In inference.cc.
  Outcome Coalesce(const Term& term, const Rows& rows, Effort effort) const;
  Outcome Call(const Term& term, const Rows& rows, Effort effort) const;
  Outcome LookUp(const Term& term, const Rows& rows, Effort effort) const;
  Outcome Each(const Term& term, const Rows& rows, Effort effort) const;
  Outcome MapElements(const Term& term, const Batch& args) const;

  const Batch& input_;
  const JoinTables& tables_;
  Caller caller_;
  Tactics* tactics_ = nullptr;
  InferredRows* inferred_ = nullptr;
};

}  // namespace viva
