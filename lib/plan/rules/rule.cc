#include "plan/rules/rule.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/stopwatch.h"

namespace viva {
namespace {

#ifdef NDEBUG
constexpr bool kAlwaysVerify = false;
#else
constexpr bool kAlwaysVerify = true;
#endif

absl::Status RunRule(const Rule& rule, const RuleContext& context, QueryPlan& plan) {
  const std::vector<std::string_view> disabled =
      absl::StrSplit(absl::NullSafeStringView(std::getenv("VIVA_DISABLED_RULES")), ',');
  const bool is_disabled = rule.is_optional && std::ranges::count(disabled, rule.name) != 0;
  const Stopwatch watch;
  if (!is_disabled) RETURN_IF_ERROR(rule.apply(context, plan));
  if (std::getenv("VIVA_TRACE_RULES")) {
    absl::FPrintF(stderr, "rule %s (%s, %s): %s\n", rule.name,
                  rule.is_optional ? "optional" : "required",
                  rule.is_approximate ? "approximate" : "exact",
                  is_disabled ? "off" : absl::StrFormat("%.3f ms", 1000 * watch.seconds()));
  }
  if (!kAlwaysVerify && !std::getenv("VIVA_VERIFY_PLANS")) return absl::OkStatus();
  return Prefixed(VerifyPlan(plan), "the plan is invalid after the rule ", rule.name, ": ");
}

}  // namespace

// Each file says what must come before its rule.
std::vector<Rule> BuiltinRules() {
  return {
      {.name = "searches", .apply = PlanSearches, .is_optional = true},
      {.name = "sampling", .apply = PlanSampling, .is_approximate = true},
      {.name = "output_casts", .apply = CastOutputs},
      {.name = "temporal_ops", .apply = PlanTemporalOps},
      {.name = "shot_filters", .apply = PushDownShotFilters, .is_optional = true},
      {.name = "index_scans", .apply = PlanIndexScans, .is_optional = true, .is_approximate = true},
      {.name = "hints", .apply = SubstituteHints, .is_optional = true, .is_approximate = true},
      {.name = "filter_pushdown", .apply = PushDownFilters, .is_optional = true},
      {.name = "early_stops", .apply = MarkEarlyStops},
      {.name = "column_pruning", .apply = PruneColumns},
  };
}

absl::Status RunRules(const RuleContext& context, QueryPlan& plan) {
  for (const Rule& rule : BuiltinRules()) RETURN_IF_ERROR(RunRule(rule, context, plan));
  for (const Rule& rule : context.options.extra_rules)
    RETURN_IF_ERROR(RunRule(rule, context, plan));
  return absl::OkStatus();
}

}  // namespace viva
