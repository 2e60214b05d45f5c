#pragma once

#include "plan/binder.h"
#include "plan/plan.h"
#include "store/result_cache.h"

namespace viva {

// Offers each scan that searches or samples what the cache may know of its rows: the table's
// virtual columns, functions of the frame, and older versions of the functions that the query
// calls. None of it takes a call.
void AddClues(const Catalog& catalog, const Vocabulary& vocabulary, ResultCache& cache,
              QueryPlan& plan);

}  // namespace viva
