#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>

#include "core/monitor.h"
#include "core/query_metrics.h"
#include "core/stopwatch.h"
#include "exec/budget.h"
#include "plan/plan.h"
#include "store/measurements.h"
#include "store/store.h"
#include "video/video_source.h"

namespace viva {

class Environment;
class FoundEvents;
struct JoinTables;

// The metrics of each plan node that has run.
using Profile = std::map<const Plan*, std::shared_ptr<QueryMetrics>>;

// While the gate is shut, a query's first call waits, so that its cost can be forecast beforehand.
struct CallGate {
  std::atomic<bool> open = true;
  std::atomic<bool> reached = false;
};

// For EXPLAIN: the rows on which samplers rate their proxy scores.
enum class ProxyRating : std::uint8_t { kNone, kCachedRows, kAllRows };

// What an operator runs with. The accessors give what all operators of a query share. The fields
// may differ between parts of the plan, which get a copy. Only the query's thread may use it.
class QueryContext {
 public:
  QueryContext(std::shared_ptr<const Catalog> catalog, Store& store, Monitor& monitor,
               VideoSource video_source, std::shared_ptr<Environment> environment,
               Measurements measurements);

  // Reports progress, commits results about every second, and fails once the query must stop.
  absl::Status Poll();
  // Commits cached results. A query that made no call does not fail for another's write error.
  absl::Status CommitResults();
  bool IsBudgetSpent() const { return budget && budget->IsSpent(); }
  // Has Poll call `watch` from now on.
  void Watch(std::function<absl::Status()> watch) { shared_->watch = std::move(watch); }
  // Begins the query's metrics anew.
  void ResetMetrics() { metrics = shared_->metrics = std::make_shared<QueryMetrics>(); }

  // A copy for reading the cache, whose work counts neither in the statistics nor in the budget.
  QueryContext Unmetered() const;
  // A context for other work of the same statement, with metrics of its own and no budget.
  QueryContext Detached() const {
    return {catalog(), store(), monitor(), video_source(), shared_->environment, measurements()};
  }
  // A copy for running one node, whose metrics are entered in `profile`.
  QueryContext Profiling(const Plan& plan) const;

  const std::shared_ptr<const Catalog>& catalog() const { return shared_->catalog; }
  Store& store() const { return shared_->store; }
  Monitor& monitor() const { return shared_->monitor; }
  const VideoSource& video_source() const { return shared_->video_source; }
  Environment& environment() const { return *shared_->environment; }
  const Measurements& measurements() const { return shared_->measurements; }
  QueryMetrics& query_metrics() const { return *shared_->metrics; }
  const std::shared_ptr<CallGate>& gate() const { return shared_->gate; }

  std::shared_ptr<QueryMetrics> metrics;
  std::shared_ptr<JoinTables> join_tables;
  std::shared_ptr<Budget> budget;    // Null if there is none.
  std::shared_ptr<Profile> profile;  // Null unless each node's work is wanted.
  FoundEvents* events = nullptr;     // Null unless windows are shown as they are found.
  ProxyRating proxy_rating = ProxyRating::kNone;
  bool reports_progress = true;  // False below an Estimate, which reports for its rounds.

 private:
  struct Shared {
    std::shared_ptr<const Catalog> catalog;
    Store& store;
    Monitor& monitor;
    VideoSource video_source;
    std::shared_ptr<Environment> environment;
    Measurements measurements;
    std::shared_ptr<QueryMetrics> metrics;
    std::shared_ptr<CallGate> gate = std::make_shared<CallGate>();
    std::function<absl::Status()> watch;
    Stopwatch since_commit;
  };

  std::shared_ptr<Shared> shared_;
};

}  // namespace viva
