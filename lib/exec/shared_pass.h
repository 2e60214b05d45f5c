#pragma once

#include <span>
#include <vector>

#include "exec/operator.h"

// Several queries share a decode by one more query: it scans each table once, makes the calls that
// their first steps would, and throws its rows away. They then find those calls in the cache.

namespace viva {

// Whether a shared pass makes all the calls of the plan.
bool IsAllShareable(const QueryPlan& plan);

// A plan's part of the work.
struct Share {
  Stats stats;
  std::vector<std::string> warnings;
};

// It leaves out the steps of a table that has fewer than `least`. Gives each plan's share of the
// work: a function's calls go to the first that has it, and all else to the first that took part.
absl::StatusOr<std::vector<Share>> RunSharedPass(std::span<const QueryPlan* const> plans,
                                                 std::size_t least, QueryContext& context);

// Adds further work to `total`.
void AddStats(const Stats& more, Stats& total);
// The same for a share, whose calls the query has since counted as cached.
void AddShare(const Stats& share, Stats& own);

}  // namespace viva
