#pragma once

#include "database/engine.h"
#include "database/plan_choice.h"
#include "sql/statement.h"
#include "viva/result.h"

// docs/planner.md describes the results.

namespace viva {

inline constexpr Rehearsal::Options kForecast{.most_rows = 131'072,
                                              .unmeasured_seconds = kUnmeasuredSeconds};

// To the three digits that may mean something.
double RoundForecast(double number);

absl::StatusOr<Result> Explain(Session& session, const statement::Explain& explain);
absl::StatusOr<Result> Explain(Session& session, const statement::ExplainSample& explain);
// In explore.cc.
absl::StatusOr<Result> Explore(Session& session, const statement::Explore& explore);

}  // namespace viva
