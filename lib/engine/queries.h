#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/session.h"
#include "exec/execute.h"
#include "optimizer/advice.h"
#include "optimizer/plan_choice.h"
#include "sql/syntax.h"
#include "viva/query.h"
#include "viva/result.h"

namespace viva {

// What a query's answer came from.
struct Provenance {
  struct Call {
    std::string name;
    CallKey key;
  };

  std::vector<Call> calls;
  std::set<std::string> tables;     // The names of the tables read.
  std::set<std::int64_t> videos{};  // The ids of the videos scanned.
  // For an approximate query, the frames that functions ran on.
  std::optional<std::set<std::int64_t>> sampled{};
};

// Everything about a query that has run, except its rows.
struct QueryReport {
  std::vector<Field> columns;
  Stats stats;
  std::vector<std::string> warnings;
  Guarantee guarantee = GuaranteeParts().Describe();
  std::optional<Provenance> provenance{};
};

// Whether the settings allow sampling. A choice among models does not count.
inline bool IsApproximate(const Settings& settings) {
  return settings.accuracy != Accuracy{.model_accuracy = settings.accuracy.model_accuracy};
}

// The columns that the query would give. This runs no function, and fetches no model.
absl::StatusOr<std::vector<Field>> CheckQuery(Session& session, const Catalog& catalog,
                                              const Query& query);

// The optimizer's ChoosePlan, with the models and examples that the query needs prepared.
absl::StatusOr<ChosenPlan> ChoosePlan(Session& session, QueryContext& context, const Query& query,
                                      const ChoiceOptions& options = {});

// The names of the functions that ChoosePlan, or a plan that it gives, may call or read results of.
absl::StatusOr<std::vector<std::string>> FunctionsReachedBy(Session& session, const Query& query);

// Plans and runs the query. See PlanOptions for `convert_to`.
absl::StatusOr<QueryReport> RunQuery(Session& session,
                                     const std::shared_ptr<const Catalog>& catalog,
                                     const Query& query, Sink sink,
                                     std::span<const Field> convert_to = {},
                                     HintUse hints = HintUse::kNamed);

// Runs a plan in the context that it was chosen in. See AdviseIfLong for `plan_with`.
absl::StatusOr<QueryReport> RunPlan(Session& session, QueryContext& context,
                                    const ChosenPlan& chosen, const Settings& settings, Sink sink,
                                    const PlanWithAccuracy& plan_with = {});

// The calls of all the plan's nodes, with any repeats.
ExprList AllCallsIn(const QueryPlan& plan);
// The distinct calls of all the plan's nodes.
std::vector<Provenance::Call> CallsOf(const QueryPlan& plan);

// Half-open intervals of seconds, in order.
using TimeIntervals = std::vector<std::pair<double, double>>;

// Finds the intervals of each video whose rows pass. `rows` must be `table` with at most a WHERE.
// The answer is exact, and uses only hints that the query names.
absl::StatusOr<QueryReport> FindIntervals(Session& session,
                                          const std::shared_ptr<const Catalog>& catalog,
                                          const Table& table, QueryNode rows,
                                          std::map<const Video*, TimeIntervals>& found);

// The functions behind the vectors that a query gave, for RowChunk::embedders: those that it
// called, or else those of the tables that it read.
std::vector<std::string> EmbeddersOf(const QueryReport& report, const Catalog& catalog);

// Reports what has run in the context, without columns, and logs the warnings.
QueryReport ReportOn(const Session& session, const QueryContext& context, const Stopwatch& watch);

}  // namespace viva
