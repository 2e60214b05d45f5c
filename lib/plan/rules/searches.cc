// Lets a scan search for the rows that a LIMIT, a min_duration or a question about each video
// needs, where that takes fewer calls than testing every row.

#include <algorithm>
#include <optional>

#include "plan/rules/rule.h"

namespace viva {
namespace {

using SearchKind = node::Search::Kind;

// The node if it is an Evaluate just above a scan, and else null.
node::Evaluate* AfterScan(Plan& plan) {
  auto* evaluate = std::get_if<node::Evaluate>(&plan.node);
  return evaluate && plan.inputs[0].Is<node::Scan>() ? evaluate : nullptr;
}

bool AreSameForAVideo(const node::Evaluate& evaluate, std::size_t keys) {
  return std::ranges::all_of(std::span(evaluate.outputs).first(keys), IsSameForAVideo);
}

// One hit settles what a video adds to DISTINCT, or to bool_or, if the keys are the video's own.
std::optional<node::Search> FirstHits(Plan& plan) {
  const node::Evaluate* evaluate = plan.inputs.empty() ? nullptr : AfterScan(plan.inputs[0]);
  if (!evaluate) return std::nullopt;
  if (const auto* distinct = std::get_if<node::Distinct>(&plan.node)) {
    if (AreSameForAVideo(*evaluate, evaluate->outputs.size()) && distinct->keys > 0)
      return node::Search{SearchKind::kFirstHits};
  }
  const auto* aggregate = std::get_if<node::Aggregate>(&plan.node);
  if (!aggregate || aggregate->aggregates.size() > 1 ||
      !AreSameForAVideo(*evaluate, aggregate->keys))
    return std::nullopt;
  if (aggregate->aggregates.empty()) return node::Search{SearchKind::kFirstHits};
  const BoundExpr& only = *aggregate->aggregates[0];
  const FunctionTraits& traits = only.traits;
  if (traits.is_filtered) return std::nullopt;
  if (traits.is_distinct && traits.estimator == FunctionTraits::Estimator::kCount &&
      IsSameForAVideo(evaluate->outputs[only.args[0]->slot]))
    return node::Search{SearchKind::kFirstHits};
  if (!traits.is_any_true) return std::nullopt;
  return node::Search{.kind = SearchKind::kFirstHits, .goal = only.args[0]->slot};
}

// `search` is the search that would satisfy the nodes above, if any would.
void MarkSearches(Plan& plan, std::optional<node::Search> search, const Accuracy& accuracy) {
  if (const auto* evaluate = std::get_if<node::Evaluate>(&plan.node)) {
    if (search && AfterScan(plan) &&
        ((evaluate->filter && evaluate->filter->has_call) ||
         (search->goal && evaluate->outputs[*search->goal]->has_call))) {
      search->accuracy.seed = accuracy.seed;
      std::get<node::Scan>(plan.inputs[0].node).search = search;
    }
  } else if (const auto* limit = std::get_if<node::Limit>(&plan.node)) {
    // The pages of OFFSET must follow one order.
    search = limit->count && limit->offset == 0 ? std::optional(node::Search()) : std::nullopt;
  } else if (const auto* merge = std::get_if<node::MergeWindows>(&plan.node)) {
    if (merge->min_duration > merge->gap)
      search = {.kind = SearchKind::kDurations, .min_duration = merge->min_duration};
    if (search) search->gap = merge->gap;
  } else if (plan.Is<node::Aggregate, node::Distinct>()) {
    search = FirstHits(plan);
  } else if (plan.Is<node::Sort, node::Over>() || (search && search->gap)) {
    // These need every row, or would not pass on the watermark that ends a window.
    search.reset();
  }
  for (Plan& input : plan.inputs) MarkSearches(input, search, accuracy);
}

}  // namespace

absl::Status PlanSearches(const RuleContext& context, QueryPlan& plan) {
  for (Plan* tree : plan.Trees()) {
    if (tree != &plan.root || context.options.root_may_search)
      MarkSearches(*tree, std::nullopt, context.settings.accuracy);
  }
  return absl::OkStatus();
}

}  // namespace viva
