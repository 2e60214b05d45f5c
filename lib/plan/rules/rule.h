#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "core/status.h"
#include "plan/binder.h"
#include "plan/hints.h"
#include "plan/nodes.h"

namespace viva {

struct RuleContext;
using RuleFunction = absl::Status(const RuleContext& context, QueryPlan& plan);

// A rewrite of a whole plan. To add one, write a file in this folder, declare its function below,
// give it a line in the table of rule.cc, and test it in tests/sql/rules/.
struct Rule {
  std::string_view name;
  std::function<RuleFunction> apply;
  bool is_optional = false;     // The plan runs without it, so it may be switched off.
  bool is_approximate = false;  // It may change the answer, and the guarantee must then say so.
};

// What the caller of PlanQuery may choose.
struct PlanOptions {
  // If given, the query must have as many columns, which are cast to their types.
  std::span<const Field> convert_to;
  std::optional<HintNames> general_hints;  // If given, no other general hint is used.
  HintNames forward_only{};                // These hints do not run from B to A.
  double hourly_price = 0;                 // Turns a BUDGET in dollars into seconds.
  bool root_may_search = true;             // False if the caller needs every row, in order of time.
  std::vector<Rule> extra_rules{};         // Rules of higher layers, which run last.
};

struct RuleContext {
  const Settings& settings;
  const Catalog& catalog;
  const BindContext& bind_context;
  const PlanOptions& options;
};

// The planner's own rules, in the order in which they run.
std::vector<Rule> BuiltinRules();

// Runs every rule, in order. Environment variables can switch rules off, time them and verify the
// plan after each; see docs/development.md.
absl::Status RunRules(const RuleContext& context, QueryPlan& plan);

// Fails if an expression reads a column that its node lacks, or if a node's columns are not those
// that it produces. Either is a bug in the planner.
absl::Status VerifyPlan(QueryPlan& plan);

RuleFunction PlanSearches;
RuleFunction PlanSampling;
RuleFunction CastOutputs;
RuleFunction PlanTemporalOps;
RuleFunction PushDownShotFilters;
RuleFunction PlanIndexScans;
RuleFunction SubstituteHints;
RuleFunction PushDownFilters;
RuleFunction MarkEarlyStops;
RuleFunction PruneColumns;

}  // namespace viva
