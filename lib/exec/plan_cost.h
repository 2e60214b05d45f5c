#pragma once

#include <map>
#include <string>

#include "exec/operator.h"
#include "exec/rehearsal.h"
#include "plan/plan.h"

namespace viva {

// What a plan should cost, or did. Counts are fractions where they come from a sample.
struct PlanCost {
  struct Work {
    double count = 0;    // Calls, or frames decoded.
    double cached = 0;   // Calls that the cache spares.
    double seconds = 0;  // Of one core.
    bool measured = true;
    double dollars = 0;  // That a service charges.
  };

  struct Step {
    double rows = 0;     // That it gives.
    double seconds = 0;  // On the clock.
    double dollars = 0;  // That its services charge.
    std::map<std::string, Work> functions;
    Work decoding;
    std::map<std::string, double> proxies;  // As RateClues gives them.
  };

  // Over all steps.
  Work Calls() const;

  std::map<const Plan*, Step> steps;
  double seconds = 0;
  bool is_partial = false;  // The rehearsal was cut short, so all figures are too low.
};

// Rehearses the plan. It calls no function, decodes nothing and writes nothing.
absl::StatusOr<PlanCost> Forecast(const QueryPlan& plan, QueryContext& context,
                                  Rehearsal::Options options);

// From the context that the plan has run in, which must have had a profile.
PlanCost ActualCost(const QueryPlan& plan, const QueryContext& context);

// A quick bound: every function that has been measured, on every row of every scan.
double MostSeconds(const QueryPlan& plan, const Measurements& measurements);

}  // namespace viva
