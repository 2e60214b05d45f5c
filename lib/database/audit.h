#pragma once

#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

namespace viva {

// Draws frames for a person to judge; see Relation::Audit.
absl::StatusOr<Result> Audit(Session& session, const statement::Audit& audit);

}  // namespace viva
