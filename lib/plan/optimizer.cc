#include "plan/optimizer.h"

#include <algorithm>

#include "plan/columns.h"
#include "plan/pruning.h"
#include "plan/steps.h"

namespace viva {
namespace {

// What a video's own columns can tell of whether a row is found: null if nothing.
TermPtr PerVideoLookup(const Term& exists, std::vector<Lookup>& lookups) {
  const Lookup& whole = lookups[exists.slot];
  Lookup part{.side = whole.side};
  Term term = exists;
  term.args.clear();
  for (const Lookup::Test& test :
       std::span(whole.equal).subspan(whole.any_element != Lookup::AnyElement::kNeither)) {
    const TermPtr& argument = exists.args[test.argument];
    if (IsSameForAVideo(argument)) part.equal.push_back({test.column, Intern(term.args, argument)});
  }
  if (part.equal.empty()) return nullptr;
  term.slot = lookups.size();
  lookups.push_back(std::move(part));
  return MakeTerm(std::move(term));
}

// Lets a scan pass over whole videos, and a read over whole chunks.
void ShowFiltersToScans(Plan& plan, std::vector<Lookup>& lookups) {
  for (Plan& input : plan.inputs) ShowFiltersToScans(input, lookups);
  const auto* evaluate = std::get_if<step::Evaluate>(&plan.step);
  if (!evaluate) return;
  if (auto* read = std::get_if<step::Read>(&plan.inputs[0].step)) read->filter = evaluate->filter;
  auto* scan = std::get_if<step::Scan>(&plan.inputs[0].step);
  if (!scan) return;
  Terms per_video;
  for (TermPtr conjunct : Conjuncts(evaluate->filter)) {
    // The columns after the scan's own are those of probes.
    if (ReadsSlotsFrom(conjunct, plan.inputs[0].columns.size())) continue;
    if (!IsSameForAVideo(conjunct))
      conjunct =
          conjunct->kind == Term::Kind::kExists ? PerVideoLookup(*conjunct, lookups) : nullptr;
    if (conjunct) per_video.push_back(conjunct);
  }
  scan->filter = evaluate->filter;
  scan->video_filter = Conjunction(std::move(per_video));
}

// A window is known to be whole as soon as the rows examined are past it, whether or not they pass.
void WatchHorizon(step::MergeWindows& merge, Plan& input, bool may_stop) {
  for (Plan* below = &input; !below->inputs.empty(); below = below->inputs.data()) {
    auto* evaluate = std::get_if<step::Evaluate>(&below->step);
    merge.repeats_frames |= !evaluate;
    if (!evaluate || !may_stop) continue;
    if (below == &input) evaluate->horizon = evaluate->outputs[0];
    if (std::holds_alternative<step::Scan>(below->inputs[0].step)) evaluate->horizon = RowWindow(0);
  }
}

void MarkEarlyStops(Plan& plan, bool may_stop) {
  if (auto* evaluate = std::get_if<step::Evaluate>(&plan.step)) evaluate->may_stop_early = may_stop;
  if (auto* merge = std::get_if<step::MergeWindows>(&plan.step))
    WatchHorizon(*merge, plan.inputs[0], may_stop);
  if (const auto* limit = std::get_if<step::Limit>(&plan.step))
    may_stop |= limit->count.has_value();
  if (std::holds_alternative<step::Sort>(plan.step) ||
      std::holds_alternative<step::Over>(plan.step) ||
      std::holds_alternative<step::Aggregate>(plan.step) ||
      std::holds_alternative<step::Estimate>(plan.step)) {
    may_stop = false;
  }
  for (Plan& input : plan.inputs) MarkEarlyStops(input, may_stop);
}

}  // namespace

void Optimize(QueryPlan& plan) {
  std::vector<Plan*> trees = {&plan.root};
  for (Side& side : plan.sides) trees.push_back(&side.rows);
  for (Plan* tree : trees) {
    ShowFiltersToScans(*tree, plan.lookups);
    MarkEarlyStops(*tree, false);
  }
  Prune(plan);
}

}  // namespace viva
