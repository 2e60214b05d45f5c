#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "core/batch.h"
#include "core/term.h"

namespace viva {

struct JoinTables;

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

// Orders the operands of each AND and OR by what this query has seen of them. Thread-safe.
class OperandRanking {
 public:
  // Any of the terms may be null.
  OperandRanking(const TermPtr& filter, Terms roots);

  // By seconds spent for each row decided: cost / (1 - selectivity), in an AND.
  std::vector<const Term*> Order(const Term& junction) const;
  void Record(const Term& operand, std::size_t rows, std::size_t decided);

 private:
  struct History {
    Terms calls;
    std::atomic<std::size_t> rows = 0;
    std::atomic<std::size_t> decided = 0;
  };

  absl::node_hash_map<const Term*, History> operands_;  // Those with calls.
};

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
  Evaluator(const Batch& input, const JoinTables& tables, Caller caller, OperandRanking& ranking)
      : input_(input), tables_(tables), caller_(std::move(caller)), ranking_(&ranking) {}

  Outcome Evaluate(const Term& term, const Rows& rows, Effort effort = Effort::kAll) const;
  // As WHERE sees a condition: NULL rejects a row just as FALSE does. It gives a value for each
  // row.
  Outcome Filter(const Term& condition, const Rows& rows, Effort effort = Effort::kAll) const;

 private:
  std::vector<Column> Arguments(const Term& term, const Rows& rows, Effort effort,
                                Faults& faults) const;
  Outcome Junction(const Term& term, const Rows& rows, Effort effort, bool null_decides) const;
  Outcome Case(const Term& term, const Rows& rows, Effort effort) const;
  Outcome Call(const Term& term, const Rows& rows, Effort effort) const;
  Outcome LookUp(const Term& term, const Rows& rows, Effort effort) const;
  Outcome Each(const Term& term, const Rows& rows, Effort effort) const;

  const Batch& input_;
  const JoinTables& tables_;
  Caller caller_;
  OperandRanking* ranking_ = nullptr;
};

}  // namespace viva
