#pragma once

#include "database/engine.h"
#include "viva/result.h"

// The SHOW statements that only list names. docs/sql.md describes their results.

namespace viva {

absl::StatusOr<Result> ShowTables(Session& session);
absl::StatusOr<Result> ShowModels(Session& session);
absl::StatusOr<Result> ShowDefaultModels();
absl::StatusOr<Result> ShowFunctions(Session& session);

}  // namespace viva
