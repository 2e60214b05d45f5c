#pragma once

#include "absl/status/statusor.h"
#include "sql/statement.h"
#include "store/catalog.h"

namespace viva {

// What `crossings(...)` or `visits(...)` in FROM stands for: it unnests the tracked detections,
// groups them by track, has an aggregate list each track's events, and unnests those.
absl::StatusOr<Query> ExpandEvents(const SourceNode& events, const Catalog& catalog);

}  // namespace viva
