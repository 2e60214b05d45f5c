#pragma once

#include "absl/status/statusor.h"
#include "plan/binder.h"
#include "plan/plan.h"

// What the planner does about vector indexes.

namespace viva {

// The vector that an index holds for each row, over the columns of its table.
absl::StatusOr<TermPtr> BindIndex(const IndexEntry& index, const Table& table,
                                  const Vocabulary& vocabulary);

// Has an index choose the rows of each scan that is sorted by its vectors' similarity to a
// constant, and limited.
void ChooseIndexes(const Vocabulary& vocabulary, QueryPlan& plan);

}  // namespace viva
