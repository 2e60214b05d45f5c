#pragma once

#include "plan/rules/rule.h"

namespace viva {

// Binds a query, plans it and runs the rules. Errors carry their position; see sql/location.h.
absl::StatusOr<QueryPlan> PlanQuery(const Query& query, const Catalog& catalog,
                                    const BindContext& bind_context,
                                    const PlanOptions& options = {});

// Puts an Evaluate above `rows` that gives `outputs`, cast to the types of `columns`.
absl::StatusOr<Plan> ThenCast(Plan rows, ExprList outputs, std::span<const Field> columns,
                              const BindContext& bind_context);

// The table, or an error that suggests a near name.
absl::StatusOr<const Table*> FindTable(const Catalog& catalog, const Name& name);
absl::StatusOr<const Table*> FindVideoTable(const Catalog& catalog, const Name& name);
// The table that a source of kind kTable or kVideos reads, in the version that any AT names.
absl::StatusOr<const Table*> TableIn(const Catalog& catalog, const SourceNode& source);

}  // namespace viva
