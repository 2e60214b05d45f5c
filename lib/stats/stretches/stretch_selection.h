#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "stats/population.h"
#include "stats/selection.h"
#include "stats/stretches/window_rule.h"

namespace viva {

struct StretchOptions {
  double precision = 1;
  // Without one, it searches for as long as that finds much. A recall of 1 needs `windows`.
  std::optional<double> recall{};
  double confidence = 0;
  // If set, only the rows of long windows are selected, and the recall counts no hit that is left
  // out unless it is in a long window of hits.
  std::optional<WindowRule> windows{};
  bool may_stop_early = false;  // Keeps the selection from lagging far behind the search.
  std::uint64_t seed = 0;
};

// Selects whole stretches of rows from a few tests. The selection has the precision at every
// moment, together with the recall of Bound(), whatever the proxy scores. It may also be told of
// known rows after its last round, which then correct it. The population must outlive it.
std::unique_ptr<Selection> SelectStretches(const Population& population, StretchOptions options);

}  // namespace viva
