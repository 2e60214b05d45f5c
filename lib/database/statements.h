#pragma once

#include "absl/status/statusor.h"
#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

namespace viva {

// Runs any statement, whether it was parsed or built. One that changes rows gives their count,
// and any other that changes the catalog no columns.
absl::StatusOr<Result> RunStatement(Session& session, const Statement& statement);

}  // namespace viva
