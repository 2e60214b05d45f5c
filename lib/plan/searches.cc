#include <algorithm>
#include <optional>

#include "core/overloaded.h"
#include "plan/columns.h"
#include "plan/sampling.h"
#include "plan/steps.h"

namespace viva {
namespace {

using SearchKind = step::Search::Kind;

// The step, if it is an Evaluate that follows a scan.
step::Evaluate* AfterScan(Plan& plan) {
  auto* evaluate = std::get_if<step::Evaluate>(&plan.step);
  return evaluate && std::holds_alternative<step::Scan>(plan.inputs[0].step) ? evaluate : nullptr;
}

bool AreSameForAVideo(const step::Evaluate& evaluate, std::size_t keys) {
  return std::ranges::all_of(std::span(evaluate.outputs).first(keys), IsSameForAVideo);
}

// One hit settles what a video adds to DISTINCT, or to bool_or, if the keys are the video's own.
std::optional<step::Search> FirstHits(Plan& plan) {
  const step::Evaluate* evaluate = plan.inputs.empty() ? nullptr : AfterScan(plan.inputs[0]);
  if (!evaluate) return std::nullopt;
  if (const auto* distinct = std::get_if<step::Distinct>(&plan.step)) {
    if (AreSameForAVideo(*evaluate, evaluate->outputs.size()) && distinct->keys > 0)
      return step::Search{SearchKind::kFirstHits};
  }
  const auto* aggregate = std::get_if<step::Aggregate>(&plan.step);
  if (!aggregate || aggregate->aggregates.size() > 1 ||
      !AreSameForAVideo(*evaluate, aggregate->keys))
    return std::nullopt;
  if (aggregate->aggregates.empty()) return step::Search{SearchKind::kFirstHits};
  const Term& only = *aggregate->aggregates[0];
  if (only.name == "count_distinct" && IsSameForAVideo(evaluate->outputs[only.args[0]->slot]))
    return step::Search{SearchKind::kFirstHits};
  if (only.name != "bool_or") return std::nullopt;
  return step::Search{.kind = SearchKind::kFirstHits, .goal = only.args[0]->slot};
}

// `search` is what the steps above would be content with.
void MarkSearches(Plan& plan, std::optional<step::Search> search, const Accuracy& accuracy) {
  std::visit(Overloaded{
                 [&](step::Evaluate& evaluate) {
                   if (!search || !AfterScan(plan)) return;
                   if (!(evaluate.filter && evaluate.filter->has_call) &&
                       !(search->goal && evaluate.outputs[*search->goal]->has_call))
                     return;
                   search->accuracy.seed = accuracy.seed;
                   std::get<step::Scan>(plan.inputs[0].step).search = search;
                 },
                 [&](step::Limit& limit) {
                   // The pages of OFFSET must follow one order.
                   search = limit.count && limit.offset == 0 ? std::optional(step::Search())
                                                             : std::nullopt;
                 },
                 [&](step::MergeWindows& merge) {
                   if (merge.min_duration > merge.gap)
                     search = {.kind = SearchKind::kDurations, .min_duration = merge.min_duration};
                   if (search) search->gap = merge.gap;
                 },
                 [&](step::Sort&) { search.reset(); },
                 [&](step::Over&) { search.reset(); },
                 [&](step::Aggregate&) { search = FirstHits(plan); },
                 [&](step::Distinct&) { search = FirstHits(plan); },
                 [&](auto&) {
                   // Only Evaluate passes on word that a window is whole.
                   if (search && search->gap) search.reset();
                 },
             },
             plan.step);
  for (Plan& input : plan.inputs) MarkSearches(input, search, accuracy);
}

}  // namespace

void PlanSearches(const Accuracy& accuracy, QueryPlan& plan) {
  MarkSearches(plan.root, std::nullopt, accuracy);
  for (Side& side : plan.sides) MarkSearches(side.rows, std::nullopt, accuracy);
}

}  // namespace viva
