#pragma once

#include <span>
#include <string>
#include <vector>

#include "database/engine.h"
#include "exec/plan_cost.h"
#include "plan/plan.h"

namespace viva {

// What is supposed of a function that has never been called, so that plans can be compared at all.
inline constexpr double kUnmeasuredSeconds = 0.05;
// Enough to get past a model's first, slow call.
inline constexpr std::int64_t kFramesToMeasure = 3;

struct ChosenPlan {
  struct Rejected {
    std::string description;
    PlanCost::Work calls;
    double seconds = 0;
  };

  QueryPlan plan;
  std::vector<AccuracyEntry> models;  // Those that WITH MODEL ACCURACY chose.
  std::vector<Rejected> rejected;
};

// Plans the query for each set of general hints and each model that it allows, and takes the plan
// that should be quickest. With Use::kRun it may try an unmeasured model on a few frames, in
// `context`; otherwise it runs no function and fetches no model.
absl::StatusOr<ChosenPlan> ChoosePlan(Session& session, QueryContext& context, const Query& query,
                                      FunctionCatalog::Use use,
                                      std::span<const Field> convert_to = {});

// The same, but with no general hint.
absl::StatusOr<QueryPlan> PlanWithNamedHints(Session& session, QueryContext& context,
                                             const Query& query, FunctionCatalog::Use use);

}  // namespace viva
