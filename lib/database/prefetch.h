#pragma once

#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

namespace viva {

absl::StatusOr<Result> Prefetch(Session& session, const statement::Prefetch& prefetch);

// Whoever asks for a few rows looks at them next, and at what lies around. If the query has a LIMIT
// and fetched video, this starts fetching that, which goes on after the statement.
void PrefetchNeighbours(Session& session, const Query& query, const Catalog& catalog,
                        const Result& result);

}  // namespace viva
