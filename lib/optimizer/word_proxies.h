#pragma once

#include "exec/query_context.h"
#include "plan/rules/rule.h"

namespace viva {

// The rule that offers each searching or sampling scan, as proxy scores, the similarity of its
// frames to the words that the query asks about. It takes only an embedding model that the database
// has and that is on disk. Whether a score pays is settled as the scan runs; see WordProxy.
// It also offers that model's vectors themselves; see ActivityProxy.
// `bind_context` must bind without fetching a model.
Rule WordProxiesRule(const QueryContext& context, std::function<BindContext()> bind_context);

}  // namespace viva
