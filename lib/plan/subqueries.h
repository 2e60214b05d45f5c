#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "plan/binder.h"
#include "plan/lookups.h"

namespace viva {

// A subquery in an expression, planned as a side.
struct Subquery {
  std::size_t side = 0;
  Terms condition;  // The conjuncts of its WHERE that read the query around it.
  Terms outputs;
};

// `value IN (subquery)`, with SQL's rules for NULL. `value` is over the query around it.
absl::StatusOr<TermPtr> BindIn(const TermPtr& value, const Subquery& subquery,
                               const Vocabulary& vocabulary, Lookups& lookups);

}  // namespace viva
