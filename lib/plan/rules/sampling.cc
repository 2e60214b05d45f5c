// Applies the WITH clause: sets the budget, and makes the plan estimate an aggregate or select rows
// from a sample. Fails if no guarantee can be given. It follows the searches, which it may replace.

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/strip.h"
#include "plan/columns.h"
#include "plan/join_probes.h"
#include "plan/rules/rule.h"

namespace viva {
namespace {

absl::Status CheckAccuracy(const Accuracy& accuracy) {
  const auto in_range = [](std::string_view what, std::optional<double> number, bool may_be_one) {
    if (!number || (*number > 0 && (*number < 1 || (*number == 1 && may_be_one))))
      return absl::OkStatus();
    return QueryError(what, " lies between 0 and 1, such as 0.9, and not at ", *number);
  };
  RETURN_IF_ERROR(in_range("RECALL", accuracy.recall, true));
  RETURN_IF_ERROR(in_range("PRECISION", accuracy.precision, true));
  RETURN_IF_ERROR(in_range("CONFIDENCE", accuracy.confidence, false));
  for (const auto& amount : {accuracy.error, accuracy.relative_error, accuracy.budget_seconds,
                             accuracy.budget_dollars}) {
    if (amount && !(std::isfinite(*amount) && *amount >= 0))
      return QueryError("an ERROR or a BUDGET is 0 or more, not ", *amount);
  }
  if (accuracy.budget_calls.value_or(0) < 0) return QueryError("a BUDGET is 0 calls or more");
  if ((accuracy.error || accuracy.relative_error) && (accuracy.recall || accuracy.precision)) {
    return QueryError("ERROR is for aggregates, and RECALL and PRECISION are for rows: choose one");
  }
  return absl::OkStatus();
}

BudgetLimits BudgetOf(const Accuracy& accuracy, double hourly_price) {
  BudgetLimits budget{accuracy.budget_calls, accuracy.budget_seconds, accuracy.budget_dollars,
                      hourly_price / 3600};
  if (accuracy.budget_dollars && hourly_price > 0) {
    const double seconds = *accuracy.budget_dollars / hourly_price * 3600;
    budget.seconds = std::min(seconds, budget.seconds.value_or(seconds));
  }
  return budget;
}

// The nodes from the root down to its first source.
std::vector<Plan*> SpineOf(Plan& root) {
  std::vector<Plan*> spine = {&root};
  while (!spine.back()->inputs.empty()) spine.push_back(spine.back()->inputs.data());
  return spine;
}

// Each column as an expression over the scan's columns, or null if it depends on more.
ExprList LineageOf(const Plan& plan) {
  if (plan.Is<node::Scan>()) return ColumnsOf(plan);
  ExprList inputs = LineageOf(plan.inputs[0]);
  const auto* evaluate = std::get_if<node::Evaluate>(&plan.node);
  inputs.resize(evaluate ? inputs.size() : plan.columns.size());
  if (!evaluate) return inputs;
  ExprList lineage;
  for (const ExprPtr& output : evaluate->outputs) {
    const bool is_foreign = HasJoinProbe(output) || Contains(output, [&](const BoundExpr& part) {
                              return part.is_input() && !inputs[part.slot];
                            });
    lineage.push_back(is_foreign ? nullptr : Substitute(output, inputs));
  }
  return lineage;
}

absl::StatusOr<node::Estimate::Measure> MeasureOf(const BoundExpr& aggregate) {
  const FunctionTraits& traits = aggregate.traits;
  if (!traits.estimator || traits.is_distinct) {
    return QueryError(absl::StripSuffix(absl::StripSuffix(aggregate.name, "_where"), "_distinct"),
                      traits.is_distinct ? "(DISTINCT ...)" : "",
                      " cannot be estimated from a sample; only count, sum and avg can");
  }
  node::Estimate::Measure measure{.function = *traits.estimator, .name = ToString(aggregate)};
  for (const ExprPtr& arg : aggregate.args) measure.arguments.push_back(arg->slot);
  if (traits.is_filtered) {
    measure.filter = measure.arguments.back();
    measure.arguments.pop_back();
  }
  return measure;
}

// Turns an Aggregate into an Estimate, which gives the bounds of each measure after the measures.
absl::Status MakeEstimate(const Accuracy& accuracy, Plan& plan) {
  const node::Aggregate aggregate = std::get<node::Aggregate>(plan.node);
  node::Estimate estimate{.keys = aggregate.keys, .accuracy = accuracy};
  for (const ExprPtr& expr : aggregate.aggregates) {
    ASSIGN_OR_RETURN(estimate.measures.emplace_back(), MeasureOf(*expr));
    plan.columns.insert(plan.columns.end(), {{"low", Type::Double()}, {"high", Type::Double()}});
  }
  Plan& input = plan.inputs[0];
  const std::vector<Plan*> below = SpineOf(input);
  const auto keeps_frames_apart = [](const Plan* part) {
    return part->Is<node::Evaluate, node::Unnest, node::Join, node::Scan>();
  };
  if (!std::ranges::all_of(below, keeps_frames_apart) || estimate.measures.empty()) {
    return QueryError(
        "only a count, sum or avg over the frames of a video table can be estimated, and not one "
        "over windows, groups or a LIMIT");
  }
  const ExprPtr frame = ColumnsOf(*below.back())[kFrameSlot];
  const ExprList inputs = LineageOf(input.inputs[0]);
  const auto frames = std::ranges::find_if(
      inputs, [&](const ExprPtr& column) { return column && column->id == frame->id; });
  if (frames == inputs.end())
    return QueryError("to estimate over a subquery, select its frame too");
  estimate.frame_slot = input.columns.size();
  std::get<node::Evaluate>(input.node)
      .outputs.push_back(InputExpr(frames - inputs.begin(), {"frame", Type::Image()}));
  input.columns.push_back({"frame", Type::Image()});

  estimate.lineage = LineageOf(input);
  estimate.repeats_frames = std::ranges::any_of(
      below, [](const Plan* part) { return part->Is<node::Unnest, node::Join>(); });
  std::get<node::Scan>(below.back()->node).search.reset();
  plan.node = std::move(estimate);
  return absl::OkStatus();
}

// Takes the bounds up through the nodes above the estimate, and puts them beside their values.
absl::Status ShowBounds(std::span<Plan* const> above, Plan& estimated, QueryPlan& plan) {
  auto& estimate = std::get<node::Estimate>(estimated.node);
  // From the slot of an estimate to its measure and the slot of its low bound. The high bound
  // follows the low one.
  std::map<std::size_t, std::pair<std::size_t, std::size_t>> bounds;
  for (std::size_t i = 0; i < estimate.measures.size(); ++i)
    bounds[estimate.keys + i] = {i, estimate.keys + estimate.measures.size() + 2 * i};
  const auto reads_estimate = [&](const ExprPtr& expr) {
    return expr && Contains(expr, [&](const BoundExpr& part) {
             return part.is_input() && bounds.contains(part.slot);
           });
  };
  const std::size_t shown = plan.root.columns.size() - (above.empty() ? 2 * bounds.size() : 0);
  for (Plan* part : std::views::reverse(above)) {
    const std::vector<Field>& inputs = part->inputs[0].columns;
    if (part->Is<node::Sort, node::Limit>()) {
      part->columns.insert(part->columns.end(), inputs.begin() + std::ssize(part->columns),
                           inputs.end());
      continue;
    }
    auto* evaluate = std::get_if<node::Evaluate>(&part->node);
    if (!evaluate || reads_estimate(evaluate->filter)) {
      return QueryError(
          "an estimate cannot be filtered, joined or grouped on, as rows near the line would fall "
          "on either side; look at its _low and _high instead");
    }
    decltype(bounds) passed_on;
    for (std::size_t i = 0, outputs = evaluate->outputs.size(); i < outputs; ++i) {
      const ExprPtr output = evaluate->outputs[i];
      if (!reads_estimate(output)) continue;
      if (!output->is_input()) {
        return QueryError(
            "an estimate must be selected by itself, since its ERROR is in its own units: write "
            "sum(duration / 60), and not sum(duration) / 60");
      }
      const auto [measure, low] = bounds.at(output->slot);
      passed_on[i] = {measure, evaluate->outputs.size()};
      for (const std::size_t slot : {low, low + 1})
        evaluate->outputs.push_back(InputExpr(slot, part->columns.emplace_back(inputs[slot])));
    }
    bounds = std::move(passed_on);
  }

  const ExprList columns = ColumnsOf(plan.root);
  node::Evaluate arrange;
  std::vector<Field> arranged;
  const auto show = [&](std::size_t slot, std::string name) {
    arrange.outputs.push_back(columns[slot]);
    arranged.push_back({std::move(name), columns[slot]->type});
  };
  for (std::size_t slot = 0; slot < shown; ++slot) {
    const std::string& name = columns[slot]->name;
    show(slot, name);
    if (!bounds.contains(slot)) continue;
    const auto [measure, low] = bounds[slot];
    estimate.measures[measure].name = name;
    show(low, name + "_low");
    show(low + 1, name + "_high");
  }
  plan.root = Then(std::move(plan.root), std::move(arrange));
  plan.root.columns = std::move(arranged);
  return absl::OkStatus();
}

// The scan, if the filter just above it alone decides which frames the query gives. Else null.
node::Scan* DecidingScan(const std::vector<Plan*>& spine) {
  for (const Plan* part :
       std::span(spine).first(spine.size() - std::min<std::size_t>(2, spine.size()))) {
    const auto* evaluate = std::get_if<node::Evaluate>(&part->node);
    if (evaluate ? evaluate->filter != nullptr
                 : !part->Is<node::MergeWindows, node::Sort, node::Limit, node::Distinct>())
      return nullptr;
  }
  return std::get_if<node::Scan>(&spine.back()->node);
}

// Whether the rows that pass the filter take calls that it does not make.
bool CallsBeyond(const ExprPtr& filter, const std::vector<Plan*>& spine) {
  ExprList exprs = {filter};
  for (const Plan* part : spine) {
    if (const auto* evaluate = std::get_if<node::Evaluate>(&part->node))
      AppendAll(exprs, evaluate->outputs);
  }
  return CallsIn(exprs).size() > CallsIn({filter}).size();
}

// Whether a selected column makes every call that the filter does, so that no row goes untested.
bool SelectsWhatItTests(const node::Evaluate& evaluate) {
  ExprList all = evaluate.outputs;
  all.push_back(evaluate.filter);
  return CallsIn(all).size() == CallsIn(evaluate.outputs).size();
}

// Whether the windows are the runs of the rows that pass, which a sampler can tell by their times.
bool MergesWholeRuns(const Plan& merging) {
  const std::size_t split_keys = std::get<node::MergeWindows>(merging.node).split_keys;
  const Plan& input = merging.inputs[0];
  for (const Plan* part = &input; !part->Is<node::Scan>(); part = part->inputs.data()) {
    if (!part->Is<node::Evaluate>()) return false;
  }
  const ExprList keys = LineageOf(input);
  return std::ranges::all_of(std::span(keys).first(split_keys).subspan(1),
                             [](const ExprPtr& key) { return key && IsSameForAVideo(key); });
}

// Makes the scan vouch for rows that it has not tested, where that can spare calls. Elsewhere it
// gives confirmed rows, which have any precision.
void PlanPrecision(Accuracy accuracy, const std::vector<Plan*>& spine, node::Scan& scan) {
  node::Search search{.kind = node::Search::Kind::kCertified};
  bool knows_windows = true;
  for (const Plan* part : spine) {
    const auto* merge = std::get_if<node::MergeWindows>(&part->node);
    if (!merge) continue;
    knows_windows &= merge->min_duration == 0 || MergesWholeRuns(*part);
    search.min_duration = std::max(search.min_duration, merge->min_duration);
    if (merge->gap > 0 || merge->min_duration > 0) search.gap = merge->gap;
  }
  // With a min_duration, a PRECISION alone is a promise to miss no event.
  if (search.min_duration > 0 && !accuracy.recall) accuracy.recall = 1;
  const bool can_skip_rows = accuracy.recall < 1 || search.min_duration > search.gap.value_or(0);
  const auto& evaluate = std::get<node::Evaluate>(spine[spine.size() - 2]->node);
  if (accuracy.recall && (accuracy.precision == 1 || !knows_windows || !can_skip_rows ||
                          SelectsWhatItTests(evaluate))) {
    if (search.min_duration > 0) return;  // The exact answer serves, as for RECALL alone.
    accuracy.precision.reset();
    search = {.kind = node::Search::Kind::kCertified};
  }
  search.accuracy = accuracy;
  scan.search = search;
}

absl::Status PlanSelection(Accuracy accuracy, const std::vector<Plan*>& spine) {
  const bool is_certified = accuracy.recall || accuracy.precision;
  node::Scan* scan = DecidingScan(spine);
  if (!scan) {
    if (!is_certified) return absl::OkStatus();
    return QueryError(
        "RECALL and PRECISION are about the frames of a video table that pass WHERE, so they take "
        "no aggregate, HAVING, unnest, OVER or join but a SEMI or ANTI one");
  }
  const ExprPtr& filter = std::get<node::Evaluate>(spine[spine.size() - 2]->node).filter;
  const bool is_limited =
      std::ranges::any_of(spine, [](const Plan* part) { return part->Is<node::Limit>(); });
  if (is_certified && is_limited)
    return QueryError(
        "RECALL and PRECISION are about all the frames that match, so they take no LIMIT");
  if (!filter || !filter->has_call) return absl::OkStatus();
  // With only a budget, an exact search is better, and so is a scan whose outputs need more calls.
  if (!is_certified && (scan->search || is_limited || CallsBeyond(filter, spine)))
    return absl::OkStatus();
  if (accuracy.precision) {
    PlanPrecision(accuracy, spine, *scan);
    return absl::OkStatus();
  }
  // A recall among all hits would say nothing of those in long windows, so the exact search stays.
  const auto drops_short_windows = [](const Plan* part) {
    const auto* merge = std::get_if<node::MergeWindows>(&part->node);
    return merge && merge->min_duration > 0;
  };
  if (accuracy.recall && std::ranges::any_of(spine, drops_short_windows)) return absl::OkStatus();
  scan->search = {.kind = node::Search::Kind::kCertified, .accuracy = accuracy};
  return absl::OkStatus();
}

}  // namespace

absl::Status PlanSampling(const RuleContext& context, QueryPlan& plan) {
  const Accuracy& accuracy = context.settings.accuracy;
  RETURN_IF_ERROR(CheckAccuracy(accuracy));
  const bool has_error = accuracy.error || accuracy.relative_error;
  const bool has_budget = HasBudget(accuracy);
  if (has_budget) plan.budget = BudgetOf(accuracy, context.options.hourly_price);
  if (!has_error && !has_budget && !accuracy.recall && !accuracy.precision) return absl::OkStatus();
  if (has_budget && std::ranges::any_of(plan.build_sides, [](const BuildSide& side) {
        return HasCalls(side.rows);
      })) {
    return QueryError(
        "a BUDGET cannot cut short a joined table or a subquery that calls a function, as the rows "
        "that it lacked would change others");
  }

  const std::vector<Plan*> spine = SpineOf(plan.root);
  const auto aggregate =
      std::ranges::find_if(spine, [](const Plan* part) { return part->Is<node::Aggregate>(); });
  const bool groups_rows =
      aggregate != spine.end() && !std::get<node::Aggregate>((*aggregate)->node).aggregates.empty();
  if (accuracy.recall || accuracy.precision || (!groups_rows && !has_error)) {
    const bool looks_across = std::ranges::any_of(
        spine, [](const Plan* part) { return part->Is<node::Over, node::Union>(); });
    if (has_budget && looks_across)
      return QueryError("a BUDGET cannot be given to a query with OVER or UNION ALL");
    return PlanSelection(accuracy, spine);
  }
  if (!groups_rows)
    return QueryError(
        "ERROR is for a count, sum or avg; for rows or windows, give a RECALL or a PRECISION");
  RETURN_IF_ERROR(MakeEstimate(accuracy, **aggregate));
  return ShowBounds({spine.begin(), aggregate}, **aggregate, plan);
}

}  // namespace viva
