#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "database/engine.h"
#include "database/queries.h"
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
    bool is_partial = false;  // Its dry run was cut short, so its figures are too low.
  };

  QueryPlan plan;
  std::vector<AccuracyEntry> models;  // Those that WITH MODEL ACCURACY chose.
  std::vector<Rejected> rejected;
  std::map<std::string, std::string>
      unused_hints;  // General ones that bear on it, with the reason.
};

// Plans the query for each set of general hints and each model that it allows, and takes the plan
// that should be quickest. With Use::kRun it may try a new hint or an unmeasured model on a few
// frames, in `context`; otherwise it runs no function and fetches no model.
absl::StatusOr<ChosenPlan> ChoosePlan(Session& session, QueryContext& context, const Query& query,
                                      FunctionCatalog::Use use,
                                      std::span<const Field> convert_to = {},
                                      HintUse hints = HintUse::kNamedAndGeneral);

// The same, but with no general hint.
absl::StatusOr<QueryPlan> PlanWithNamedHints(Session& session, QueryContext& context,
                                             const Query& query, FunctionCatalog::Use use);

// The names of the functions that ChoosePlan, or a plan that it gives, may call or read results of.
absl::StatusOr<std::vector<std::string>> FunctionsReachedBy(Session& session, const Query& query);

}  // namespace viva
