#pragma once

#include "plan/rules/rule.h"
#include "store/result_cache.h"

namespace viva {

// The rule that gives each searching or sampling scan proxy scores from the cache: the table's
// virtual columns, functions of the frame, and older versions of the functions that the query
// calls. None of these takes a call. `bind_context` must bind without fetching a model.
Rule CachedProxiesRule(ResultCache& cache, std::function<BindContext()> bind_context);

}  // namespace viva
