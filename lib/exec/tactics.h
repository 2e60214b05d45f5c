#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/term.h"
#include "exec/measurements.h"
#include "exec/tally.h"

namespace viva {

// The choices that one step makes as it runs, by what earlier queries measured and what it has seen
// itself. They change the cost, and never an exact answer. Thread-safe.
class Tactics {
 public:
  Tactics(Measurements measurements, std::shared_ptr<Tally> tally)
      : measurements_(measurements), tally_(std::move(tally)) {}

  // The operands of an AND or an OR, by the seconds spent for each row that they decide.
  std::vector<const Term*> Order(const Term& junction);

  // For an inference whose policy is kIfWorth: whether to make calls to learn what it says of so
  // many rows.
  bool IsWorthAsking(const Term& inference, std::size_t rows);

  // Of rows that took calls to tell: how often a condition held, how often an inference said
  // something, and how often its first argument held where it did not.
  void NoteTruths(const Term& condition, std::size_t rows, std::size_t truths);
  void NoteAnswers(const Term& inference, std::size_t rows, std::size_t answers);
  void NoteTruthsLeft(const Term& inference, std::size_t rows, std::size_t truths);

  void NoteReliance(const Term& inference) { tally_->Rely(inference.inference.hints); }
  void NoteFailure(const absl::Status& error);

  // Leaves what it has seen to later queries, as Measurements::Rate gives it for these keys.
  void Keep();
  static std::string TruthsKey(const Term& condition) { return condition.id; }
  static std::string TruthsLeftKey(const Term& inference) { return "left " + inference.id; }

 private:
  struct History {
    // Somewhat nearer to a half than was seen, so that a few rows settle nothing.
    double Rate(double further_successes = 0) const;

    Mean earlier;
    Mean seen;
    double passed_over = 0;
  };
  using Calls = absl::flat_hash_set<std::string_view>;  // By id.

  void Note(const std::string& key, std::size_t rows, std::size_t successes);

  // These require the mutex.
  History& HistoryOf(const std::string& key);
  double TruthRate(const Term& condition);
  std::optional<double> SecondsPerRow(const Function& function);
  // For one row, leaving out the calls that are `paid`, and adding its own to those. A call that
  // was never measured is free, so that it gets tried, and sets `unmeasured`.
  double Cost(const Term& term, Calls& paid, bool& unmeasured);

  const Measurements measurements_;
  const std::shared_ptr<Tally> tally_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, History> histories_;
  absl::flat_hash_map<const Function*, std::optional<double>> earlier_costs_;
  bool has_warned_ = false;
};

}  // namespace viva
