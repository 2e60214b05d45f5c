#include "plan/sampling.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/strip.h"
#include "core/status.h"
#include "plan/columns.h"
#include "plan/lookups.h"
#include "plan/steps.h"

namespace viva {
namespace {

template <typename... Steps>
bool Is(const Plan& plan) {
  return (std::holds_alternative<Steps>(plan.step) || ...);
}

absl::Status Check(const Accuracy& accuracy) {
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

// The steps from the root down to its first source.
std::vector<Plan*> SpineOf(Plan& root) {
  std::vector<Plan*> spine = {&root};
  while (!spine.back()->inputs.empty()) spine.push_back(spine.back()->inputs.data());
  return spine;
}

// Each column as a term over the scan's, or null if it is more than that.
Terms LineageOf(const Plan& plan) {
  if (Is<step::Scan>(plan)) return ColumnsOf(plan);
  Terms inputs = LineageOf(plan.inputs[0]);
  const auto* evaluate = std::get_if<step::Evaluate>(&plan.step);
  inputs.resize(evaluate ? inputs.size() : plan.columns.size());
  if (!evaluate) return inputs;
  Terms lineage;
  for (const TermPtr& output : evaluate->outputs) {
    const bool is_foreign = HasLookup(output) || Contains(output, [&](const Term& part) {
                              return part.kind == Term::Kind::kInput && !inputs[part.slot];
                            });
    lineage.push_back(is_foreign ? nullptr : Substitute(output, inputs));
  }
  return lineage;
}

absl::StatusOr<step::Estimate::Measure> MeasureOf(const Term& aggregate) {
  using Function = step::Estimate::Measure::Function;
  std::string_view name = aggregate.name;
  const bool is_filtered = absl::ConsumeSuffix(&name, "_where");
  static const std::map<std::string_view, Function> kFunctions = {{"count", Function::kCount},
                                                                  {"sum", Function::kSum},
                                                                  {"avg", Function::kAverage},
                                                                  {"mean", Function::kAverage}};
  const auto function = kFunctions.find(name);
  if (function == kFunctions.end()) {
    const bool distinct = absl::ConsumeSuffix(&name, "_distinct");
    return QueryError(name, distinct ? "(DISTINCT ...)" : "",
                      " cannot be estimated from a sample; only count, sum and avg can");
  }
  step::Estimate::Measure measure{.function = function->second, .name = ToString(aggregate)};
  for (const TermPtr& arg : aggregate.args) measure.arguments.push_back(arg->slot);
  if (is_filtered) {
    measure.filter = measure.arguments.back();
    measure.arguments.pop_back();
  }
  return measure;
}

// Turns an Aggregate into an Estimate, which gives the bounds of each measure after the measures.
absl::Status MakeEstimate(const Accuracy& accuracy, Plan& plan) {
  const step::Aggregate aggregate = std::get<step::Aggregate>(plan.step);
  step::Estimate estimate{.keys = aggregate.keys, .accuracy = accuracy};
  for (const TermPtr& term : aggregate.aggregates) {
    ASSIGN_OR_RETURN(estimate.measures.emplace_back(), MeasureOf(*term));
    plan.columns.insert(plan.columns.end(), {{"low", Type::Double()}, {"high", Type::Double()}});
  }
  Plan& input = plan.inputs[0];
  const std::vector<Plan*> below = SpineOf(input);
  const auto keeps_frames_apart = [](const Plan* part) {
    return Is<step::Evaluate, step::Unnest, step::Join, step::Scan>(*part);
  };
  if (!std::ranges::all_of(below, keeps_frames_apart) || estimate.measures.empty()) {
    return QueryError(
        "only a count, sum or avg over the frames of a video table can be estimated, and not one "
        "over windows, groups or a LIMIT");
  }
  const TermPtr frame = ColumnsOf(*below.back())[kFrameSlot];
  const Terms inputs = LineageOf(input.inputs[0]);
  const auto frames = std::ranges::find_if(
      inputs, [&](const TermPtr& column) { return column && column->id == frame->id; });
  if (frames == inputs.end())
    return QueryError("to estimate over a subquery, select its frame too");
  estimate.frame_slot = input.columns.size();
  std::get<step::Evaluate>(input.step)
      .outputs.push_back(InputTerm(frames - inputs.begin(), {"frame", Type::Image()}));
  input.columns.push_back({"frame", Type::Image()});

  estimate.lineage = LineageOf(input);
  estimate.repeats_frames = std::ranges::any_of(
      below, [](const Plan* part) { return Is<step::Unnest, step::Join>(*part); });
  std::get<step::Scan>(below.back()->step).search.reset();
  plan.step = std::move(estimate);
  return absl::OkStatus();
}

// Takes the bounds up through the steps above the estimate, and puts them beside their values.
absl::Status ShowBounds(std::span<Plan* const> above, Plan& estimated, QueryPlan& plan) {
  auto& estimate = std::get<step::Estimate>(estimated.step);
  // By the slot of a value: which measure it is, and the slot of its low bound, which the high one
  // follows.
  std::map<std::size_t, std::pair<std::size_t, std::size_t>> bounds;
  for (std::size_t i = 0; i < estimate.measures.size(); ++i)
    bounds[estimate.keys + i] = {i, estimate.keys + estimate.measures.size() + 2 * i};
  const auto reads_estimate = [&](const TermPtr& term) {
    return term && Contains(term, [&](const Term& part) {
             return part.kind == Term::Kind::kInput && bounds.contains(part.slot);
           });
  };
  const std::size_t shown = plan.root.columns.size() - (above.empty() ? 2 * bounds.size() : 0);
  for (Plan* part : std::views::reverse(above)) {
    const std::vector<Field>& inputs = part->inputs[0].columns;
    if (Is<step::Sort, step::Limit>(*part)) {
      part->columns.insert(part->columns.end(), inputs.begin() + std::ssize(part->columns),
                           inputs.end());
      continue;
    }
    auto* evaluate = std::get_if<step::Evaluate>(&part->step);
    if (!evaluate || reads_estimate(evaluate->filter)) {
      return QueryError(
          "an estimate cannot be filtered, joined or grouped on, as rows near the line would fall "
          "on either side; look at its _low and _high instead");
    }
    decltype(bounds) passed_on;
    for (std::size_t i = 0, outputs = evaluate->outputs.size(); i < outputs; ++i) {
      const TermPtr output = evaluate->outputs[i];
      if (!reads_estimate(output)) continue;
      if (output->kind != Term::Kind::kInput) {
        return QueryError(
            "an estimate must be selected by itself, since its ERROR is in its own units: write "
            "sum(duration / 60), and not sum(duration) / 60");
      }
      const auto [measure, low] = bounds.at(output->slot);
      passed_on[i] = {measure, evaluate->outputs.size()};
      for (const std::size_t slot : {low, low + 1})
        evaluate->outputs.push_back(InputTerm(slot, part->columns.emplace_back(inputs[slot])));
    }
    bounds = std::move(passed_on);
  }

  const Terms columns = ColumnsOf(plan.root);
  step::Evaluate arrange;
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

// Null if the scan's own step does not decide which frames the query gives.
step::Scan* DecidingScan(const std::vector<Plan*>& spine) {
  for (const Plan* part :
       std::span(spine).first(spine.size() - std::min<std::size_t>(2, spine.size()))) {
    const auto* evaluate = std::get_if<step::Evaluate>(&part->step);
    if (evaluate ? evaluate->filter != nullptr
                 : !Is<step::MergeWindows, step::Sort, step::Limit, step::Distinct>(*part))
      return nullptr;
  }
  return std::get_if<step::Scan>(&spine.back()->step);
}

// Whether the rows that pass the filter take calls that it does not make.
bool CallsBeyond(const TermPtr& filter, const std::vector<Plan*>& spine) {
  Terms terms = {filter};
  for (const Plan* part : spine) {
    if (const auto* evaluate = std::get_if<step::Evaluate>(&part->step))
      terms.insert(terms.end(), evaluate->outputs.begin(), evaluate->outputs.end());
  }
  return CallsIn(terms).size() > CallsIn({filter}).size();
}

absl::Status PlanSelection(Accuracy accuracy, const std::vector<Plan*>& spine) {
  const bool is_certified = accuracy.recall || accuracy.precision;
  step::Scan* scan = DecidingScan(spine);
  if (!scan) {
    if (!is_certified) return absl::OkStatus();
    return QueryError(
        "RECALL and PRECISION are about the frames of a video table that pass WHERE, so they take "
        "no aggregate, HAVING, unnest, OVER or join but a SEMI or ANTI one");
  }
  const TermPtr& filter = std::get<step::Evaluate>(spine[spine.size() - 2]->step).filter;
  const bool is_limited =
      std::ranges::any_of(spine, [](const Plan* part) { return Is<step::Limit>(*part); });
  if (is_certified && is_limited)
    return QueryError(
        "RECALL and PRECISION are about all the frames that match, so they take no LIMIT");
  if (!filter || !filter->has_call) return absl::OkStatus();
  // Under a budget alone an exact search is the better one, and so is a scan that pays for each row
  // whole.
  if (!is_certified && (scan->search || is_limited || CallsBeyond(filter, spine)))
    return absl::OkStatus();
  // Rows that were confirmed are as precise as can be.
  if (accuracy.recall) accuracy.precision.reset();
  const auto drops_short_windows = [](const Plan* part) {
    const auto* merge = std::get_if<step::MergeWindows>(&part->step);
    return merge && merge->min_duration > 0;
  };
  if (accuracy.precision && std::ranges::any_of(spine, drops_short_windows)) {
    return QueryError(
        "PRECISION takes no min_duration, since frames that no model has seen could join short "
        "events into a long one");
  }
  scan->search = {.kind = step::Search::Kind::kCertified, .accuracy = accuracy};
  return absl::OkStatus();
}

}  // namespace

absl::Status PlanSampling(const Accuracy& accuracy, QueryPlan& plan) {
  RETURN_IF_ERROR(Check(accuracy));
  const bool has_error = accuracy.error || accuracy.relative_error;
  const bool has_budget =
      accuracy.budget_calls || accuracy.budget_seconds || accuracy.budget_dollars;
  if (!has_error && !has_budget && !accuracy.recall && !accuracy.precision) return absl::OkStatus();
  if (has_budget &&
      std::ranges::any_of(plan.sides, [](const Side& side) { return HasCalls(side.rows); })) {
    return QueryError(
        "a BUDGET cannot cut short a joined table or a subquery that calls a function, as the rows "
        "that it lacked would change others");
  }

  const std::vector<Plan*> spine = SpineOf(plan.root);
  const auto aggregate =
      std::ranges::find_if(spine, [](const Plan* part) { return Is<step::Aggregate>(*part); });
  const bool groups_rows =
      aggregate != spine.end() && !std::get<step::Aggregate>((*aggregate)->step).aggregates.empty();
  if (accuracy.recall || accuracy.precision || (!groups_rows && !has_error)) {
    const bool looks_across = std::ranges::any_of(
        spine, [](const Plan* part) { return Is<step::Over, step::Union>(*part); });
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
