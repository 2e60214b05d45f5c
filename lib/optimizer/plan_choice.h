#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "optimizer/dry_run.h"
#include "optimizer/plan_cost.h"
#include "optimizer/statement_binder.h"
#include "plan/plan.h"

namespace viva {

// The cost assumed for a function that has never been called, so that plans can be compared at all.
inline constexpr double kUnmeasuredSeconds = 0.05;
// A model is measured on this many frames, which gets past its first, slow call.
inline constexpr std::int64_t kFramesToMeasure = 3;

// How EXPLAIN and EXPLORE forecast a plan.
inline constexpr DryRun::Options kForecast{.most_rows = 131'072,
                                           .unmeasured_seconds = kUnmeasuredSeconds};
// Rounds to the three digits of a forecast that may mean something.
double RoundForecast(double number);

struct ChosenPlan {
  struct Rejected {
    std::string description;
    PlanCost::Work calls;
    double seconds = 0;
    bool is_partial = false;  // Its dry run was cut short, so its figures are too low.
  };

  QueryPlan plan;
  std::vector<AccuracyEntry> models;  // The models that WITH MODEL ACCURACY chose.
  std::vector<Rejected> rejected;
  // The general hints that bear on the query and are not used, each with the reason.
  std::map<std::string, std::string> unused_hints;
  std::vector<std::string> contradicted_hints;  // The hints that planning found to be wrong.
};

// Whether a query may use general hints that it does not name. One whose rows change a table must
// not, since the table would keep a wrong answer and show no guarantee.
enum class HintUse : std::uint8_t { kNamed, kNamedAndGeneral };

struct ChoiceOptions {
  BindMode mode = BindMode::kRun;
  HintUse hints = HintUse::kNamedAndGeneral;
  std::span<const Field> convert_to;  // As in PlanOptions.
  bool is_micro_batch = false;        // The query is a subscription's, on its new rows.
  bool root_may_search = true;        // As in PlanOptions.
};

// Plans the query for each set of general hints and each model that it allows, and takes the plan
// that should be quickest. With BindMode::kRun it may try a new hint or an unmeasured model on a
// few frames, in `context`; otherwise it runs no function and fetches no model.
absl::StatusOr<ChosenPlan> ChoosePlan(StatementBinder& binder, QueryContext& context,
                                      const Query& query, double hourly_price,
                                      const ChoiceOptions& options);

std::vector<const Table*> TablesScanned(const QueryPlan& plan);

}  // namespace viva
