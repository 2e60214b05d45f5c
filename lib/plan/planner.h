#pragma once

#include "absl/status/statusor.h"
#include "plan/binder.h"
#include "plan/plan.h"
#include "sql/statement.h"

namespace viva {

// Binds a query and chooses its steps. Errors carry their place in the SQL; see sql/location.h.
// If `convert_to` is given, the query must have as many columns, which are cast to its types.
absl::StatusOr<QueryPlan> PlanQuery(const Query& query, const Catalog& catalog,
                                    const Vocabulary& vocabulary,
                                    std::span<const Field> convert_to = {});

// The table, or an error that suggests a near name.
absl::StatusOr<const Table*> FindTable(const Catalog& catalog, const Name& name);

}  // namespace viva
