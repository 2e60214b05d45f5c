#pragma once

#include <cstdint>
#include <string>

#include "database/engine.h"
#include "database/hint_judge.h"

namespace viva {

// A general hint is tried on so many rows before its first use.
inline constexpr std::int64_t kHintTrialRows = 16;

// Decides whether a query that does not name a general hint may use it. What it finds is kept in
// the statistics, for the hint's expressions with the present versions of their functions. Its
// arguments must outlive it.
class HintValidator {
 public:
  // From best to worst.
  enum class Verdict : std::uint8_t {
    kHolds,
    kHoldsForward,  // A is NULL on a row where the hint would decide it from B.
    kContradicted,
  };
  enum class Trial : std::uint8_t { kDone, kDue, kFailed };

  HintValidator(Session& session, const Table& table, const HintEntry& hint, Rule rule,
                const Vocabulary& vocabulary);

  // On the rows that have been judged so far, by any statement. It reads no result.
  Verdict verdict() const;

  // Judges the rows that the cache has. With `may_try`, it also makes a trial if one is due, and
  // adds its work to the statistics of `query`. A trial fails if the functions do on all its rows.
  absl::StatusOr<Trial> Validate(bool may_try, QueryContext& query);

  // Replaces what is kept with the findings of CHECK HINT.
  void Record(const HintFindings& known, const HintFindings& drawn);

 private:
  void Keep(Verdict found);
  bool IsTrialDue() const;

  Session& session_;
  const Table& table_;
  const HintEntry& hint_;
  const Rule rule_;
  const Vocabulary& vocabulary_;
  StatisticsStore& statistics_;
  const std::string key_;
  double frames_ = 0;  // Of the table.
};

}  // namespace viva
