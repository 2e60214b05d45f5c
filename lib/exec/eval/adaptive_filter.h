#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/bound_expr.h"
#include "core/mutex.h"
#include "core/query_metrics.h"
#include "store/measurements.h"

namespace viva {

// Orders the predicates of one Evaluate node and decides which hints to compute, by what earlier
// queries measured and what this one has seen. This never changes an exact answer. Thread-safe.
class AdaptiveFilter {
 public:
  AdaptiveFilter(Measurements measurements, std::shared_ptr<QueryMetrics> metrics)
      : measurements_(measurements), metrics_(std::move(metrics)) {}

  // Orders the operands of an AND or an OR by the seconds spent for each row that they decide.
  std::vector<const BoundExpr*> Order(const BoundExpr& junction);

  // For a substitution with policy kIfWorth: whether calls for its hint on so many rows would pay.
  bool IsHintWorthCalls(const BoundExpr& substitution, std::size_t rows);

  // Adds to the rate under `key`, for rows that took calls. A substitution's name keys how often
  // its hint gives a value, and TruthsLeftKey how often its target holds on the other rows.
  void Note(const std::string& key, std::size_t rows, std::size_t successes);
  void NoteTruths(const BoundExpr& condition, std::size_t rows, std::size_t truths);
  void NoteReliance(const BoundExpr& substitution) {
    metrics_->RelyOn(substitution.substitution.hints);
  }
  void NoteFailure(const absl::Status& error);

  // Saves the rates for later queries, which read them from Measurements::Rate under these keys.
  void Keep();
  static std::string TruthsKey(const BoundExpr& condition) { return condition.id; }
  static std::string TruthsLeftKey(const BoundExpr& substitution) {
    return "left " + substitution.id;
  }

 private:
  struct History {
    // The success rate, smoothed towards a half so that a few rows settle nothing.
    double Rate(double further_successes = 0) const;

    Mean earlier;
    Mean seen;
    double passed_over = 0;
  };
  using Calls = absl::flat_hash_set<std::string_view>;  // By id.

  History& HistoryOf(const std::string& key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  double TruthRate(const BoundExpr& condition) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<double> SecondsPerRow(const Function& function)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The seconds for one row, without the calls in `paid`, to which the expression's own are added.
  // A call that was never measured is free, so that it gets tried, and sets `unmeasured`.
  double Cost(const BoundExpr& expr, Calls& paid, bool& unmeasured)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Measurements measurements_;
  const std::shared_ptr<QueryMetrics> metrics_;
  Mutex mutex_;
  absl::flat_hash_map<std::string, History> histories_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const Function*, std::optional<double>> earlier_costs_
      ABSL_GUARDED_BY(mutex_);
  bool has_warned_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace viva
