#pragma once

#include "core/bound_expr.h"
#include "store/packed_chunk.h"

namespace viva {

// Tells from the zone map of `subject`, a column or a call, whether `filter` may pass any of its
// rows. Where the test says no, the filter also rejects a row whose subject is NULL. It is empty if
// the filter has no conjunct that zone maps can decide.
ZoneTest ZoneTestFor(const ExprPtr& filter, const ExprPtr& subject);

}  // namespace viva
