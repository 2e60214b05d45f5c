#pragma once

#include <cstdint>
#include <vector>

#include "receipts/evidence.h"

namespace viva {

// What running a call again has shown of its stored results.
struct Rerun {
  std::int64_t compared = 0;
  std::vector<StoredResults::Place> differing;
};

// Runs the plan's call with this key on frames near those places, past the cache. Numbers may
// differ by what another device or batch makes of them. An error says why it cannot be done.
absl::StatusOr<Rerun> RunAgain(Session& session, const std::shared_ptr<const Catalog>& catalog,
                               const QueryPlan& plan, const CallKey& call,
                               const std::vector<const Video*>& videos,
                               const std::vector<StoredResults::Place>& places);

}  // namespace viva
