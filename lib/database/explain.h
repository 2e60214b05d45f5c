#pragma once

#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

// docs/planner.md describes the results.

namespace viva {

absl::StatusOr<Result> Explain(Session& session, const statement::Explain& explain);
absl::StatusOr<Result> Explain(Session& session, const statement::ExplainSample& explain);

}  // namespace viva
