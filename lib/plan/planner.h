#pragma once

#include <optional>
#include <span>
#include "absl/status/statusor.h"
#include "plan/binder.h"
#include "plan/hinting.h"
#include "plan/plan.h"
#include "sql/statement.h"

namespace viva {

struct PlanOptions {
  // If given, the query must have as many columns, which are cast to their types.
  std::span<const Field> convert_to;
  // If given, no other general hint is used.
  std::optional<HintNames> general_hints;
  // These hints do not run from B to A.
  HintNames forward_only{};
};

// Binds a query and chooses its steps. Errors carry their place in the SQL; see sql/location.h.
absl::StatusOr<QueryPlan> PlanQuery(const Query& query, const Catalog& catalog,
                                    const Vocabulary& vocabulary, const PlanOptions& options = {});

// The table, or an error that suggests a near name.
absl::StatusOr<const Table*> FindTable(const Catalog& catalog, const Name& name);
absl::StatusOr<const Table*> FindVideoTable(const Catalog& catalog, const Name& name);
// That of a source which is a table or its videos, in the version that any AT names.
absl::StatusOr<const Table*> TableIn(const Catalog& catalog, const SourceNode& source);

}  // namespace viva
