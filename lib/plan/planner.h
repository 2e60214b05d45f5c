#pragma once

#include "absl/status/statusor.h"
#include "core/registry.h"
#include "plan/plan.h"
#include "sql/statement.h"

namespace viva {

// Binds a query and chooses its steps. Errors carry their place in the SQL; see sql/location.h.
absl::StatusOr<Plan> PlanQuery(const Query& query, const Catalog& catalog,
                               const Registry& registry);

// The table, or an error that suggests a near name.
absl::StatusOr<const Table*> FindTable(const Catalog& catalog, const Name& name);

}  // namespace viva
