#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "database/engine.h"
#include "exec/execute.h"
#include "viva/query.h"
#include "viva/result.h"

namespace viva {

// All about a query that has run, but its rows.
struct QueryReport {
  std::vector<Field> columns;
  Stats stats;
  std::vector<std::string> warnings;
};

// The columns that the query would give. It runs no function, and fetches no model.
absl::StatusOr<std::vector<Field>> CheckQuery(Session& session, const Catalog& catalog,
                                              const Query& query);

// See PlanQuery for `convert_to`.
absl::StatusOr<QueryReport> RunQuery(Session& session,
                                     const std::shared_ptr<const Catalog>& catalog,
                                     const Query& query, Sink sink,
                                     std::span<const Field> convert_to = {});

}  // namespace viva
