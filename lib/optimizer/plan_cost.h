#pragma once

#include <map>
#include <string>
#include <string_view>

#include "exec/operator.h"
#include "optimizer/dry_run.h"
#include "plan/plan.h"

namespace viva {

// What a plan should cost, or did. Counts are fractions where they come from a sample.
struct PlanCost {
  struct Work {
    double count = 0;    // Calls, frames decoded, or pictures encoded.
    double cached = 0;   // Calls that the cache spares.
    double seconds = 0;  // Of one core.
    bool measured = true;
    double dollars = 0;  // What a service charges.
  };

  struct Node {
    double rows = 0;     // The rows that the node gives.
    double seconds = 0;  // On the clock.
    double dollars = 0;  // What the node's services charge.
    std::map<std::string, Work> functions;
    Work decoding;
    Work encoding;
    std::map<std::string, double> proxies;  // As RateProxies gives them.
  };

  // "at least", "at most", or empty if the figures may be off either way.
  std::string_view Qualifier() const {
    if (is_partial) return "at least";
    return is_upper_bound ? "at most" : "";
  }
  // The calls of all nodes together.
  Work Calls() const;

  std::map<const Plan*, Node> nodes;
  double seconds = 0;
  bool is_partial = false;  // The dry run was cut short, so all figures are too low.
  // For a sample: what the figures take to be so, if anything, and whether they are only a bound.
  std::string assumption;
  bool is_upper_bound = false;
};

// Prices the plan by a dry run, which calls no function, decodes nothing and writes nothing.
absl::StatusOr<PlanCost> Forecast(const QueryPlan& plan, QueryContext& context,
                                  DryRun::Options options);

// Whether the plan has an Estimate that draws frames, and not blocks to track.
bool EstimatesOverFrames(const QueryPlan& plan);

// What the plan did cost. `context` is the one that it ran in, and must have had a profile.
PlanCost ActualCost(const QueryPlan& plan, const QueryContext& context);

// A quick bound: every function that has been measured, on every row of every scan.
double MostSeconds(const QueryPlan& plan, const Measurements& measurements);

}  // namespace viva
