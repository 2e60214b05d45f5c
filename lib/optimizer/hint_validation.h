#pragma once

#include <cstdint>
#include <string>

#include "optimizer/hint_judge.h"

namespace viva {

// A general hint is tried on so many rows before its first use.
inline constexpr std::int64_t kHintTrialRows = 16;

// Decides whether a query that does not name a general hint may use it. The verdict is kept in the
// statistics, for the hint's expressions with the present versions of their functions. The
// constructor's arguments must outlive the validator.
class HintValidator {
 public:
  // From best to worst.
  enum class Verdict : std::uint8_t {
    kHolds,
    kHoldsForward,  // A is NULL on a row where the hint would decide it from B.
    kContradicted,
  };
  enum class Trial : std::uint8_t { kDone, kDue, kFailed };

  HintValidator(StatisticsStore& statistics, const Table& table, const HintEntry& hint,
                BoundHint rule, const BindContext& bind_context);

  // The stored verdict on the rows that any statement has judged so far. This reads no result.
  Verdict verdict() const;

  // Judges the rows that the cache has. With `may_try`, it also makes a trial if one is due, and
  // adds its work to the statistics of `query`. A trial fails if the functions do on all its rows.
  absl::StatusOr<Trial> Validate(bool may_try, bool is_micro_batch, QueryContext& query);

  // Replaces what is kept with the findings of CHECK HINT.
  void Record(const HintFindings& known, const HintFindings& drawn);

 private:
  void Keep(Verdict found);
  bool IsTrialDue() const;

  const Table& table_;
  const HintEntry& hint_;
  const BoundHint rule_;
  const BindContext& bind_context_;
  StatisticsStore& statistics_;
  const std::string key_;
  double frames_ = 0;  // The table's frames.
};

}  // namespace viva
