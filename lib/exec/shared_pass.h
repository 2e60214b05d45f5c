#pragma once

#include <span>
#include <vector>

#include "exec/operator.h"

// Several queries share a decode by one more query: it scans each table once, makes the calls that
// their first Evaluate nodes would, and throws its rows away. They then find the results cached.

namespace viva {

// Whether a shared pass makes all the calls of the plan.
bool IsAllShareable(const QueryPlan& plan);

// A plan's part of the work.
struct Share {
  Stats stats;
  std::vector<std::string> warnings;
};

// Runs the pass for each table that at least `least` nodes read. Returns each plan's share of the
// work: a function's calls go to the first plan that has it, and all else to the first in the pass.
absl::StatusOr<std::vector<Share>> RunSharedPass(std::span<const QueryPlan* const> plans,
                                                 std::size_t least, QueryContext& context);

// Adds further work to `total`.
void AddStats(const Stats& more, Stats& total);
// Like AddStats, but first takes the share's calls off the query's cache hits, which include them.
void AddShare(const Stats& share, Stats& own);

}  // namespace viva
