#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <set>
#include "absl/status/statusor.h"
#include "database/engine.h"
#include "exec/execute.h"
#include "sql/statement.h"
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
  std::set<std::string> tables;  // The names of those that it read.
  Tally::Trail trail{};
};

// All about a query that has run, but its rows.
struct QueryReport {
  std::vector<Field> columns;
  Stats stats;
  std::vector<std::string> warnings;
  Guarantee guarantee{
      "exact", {}, "Exact: the answer that running every function on every row gives."};
  std::optional<Provenance> provenance{};
};

struct ChosenPlan;

// The columns that the query would give. It runs no function, and fetches no model.
absl::StatusOr<std::vector<Field>> CheckQuery(Session& session, const Catalog& catalog,
                                              const Query& query);

// Whether a query may use general hints that it does not name. One whose rows change a table must
// not, since the table would keep a wrong answer and show no guarantee.
enum class HintUse : std::uint8_t { kNamed, kNamedAndGeneral };

// See PlanOptions for `convert_to`.
absl::StatusOr<QueryReport> RunQuery(Session& session,
                                     const std::shared_ptr<const Catalog>& catalog,
                                     const Query& query, Sink sink,
                                     std::span<const Field> convert_to = {},
                                     HintUse hints = HintUse::kNamed);

// The second half of that, in the context that the plan was chosen in.
absl::StatusOr<QueryReport> RunPlan(Session& session, QueryContext& context,
                                    const ChosenPlan& chosen, const Settings& settings, Sink sink);

// The distinct calls of all its steps.
std::vector<Provenance::Call> CallsOf(const QueryPlan& plan);

// From a start up to an end, in order.
using Stretches = std::vector<std::pair<double, double>>;

// The stretches of each video whose rows pass. `rows` must be `table` with at most a WHERE. It is
// exact, and uses no hint that is not named.
absl::StatusOr<QueryReport> FindStretches(Session& session,
                                          const std::shared_ptr<const Catalog>& catalog,
                                          const Table& table, QueryNode rows,
                                          std::map<const Video*, Stretches>& found);

// What has run in the context, but for its columns. It also logs the warnings.
QueryReport ReportOn(const Session& session, const QueryContext& context, const Stopwatch& watch);

}  // namespace viva
