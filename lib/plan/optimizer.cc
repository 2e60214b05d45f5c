#include "plan/optimizer.h"

#include "core/overloaded.h"
#include "plan/columns.h"
#include "plan/steps.h"

namespace viva {
namespace {

// Lets a scan pass over whole videos by the conjuncts that are the same for all their rows.
void FilterVideos(Plan& plan) {
  for (Plan& input : plan.inputs) FilterVideos(input);
  const auto* evaluate = std::get_if<step::Evaluate>(&plan.step);
  auto* scan = evaluate ? std::get_if<step::Scan>(&plan.inputs[0].step) : nullptr;
  if (!scan) return;
  Terms per_video = Conjuncts(evaluate->filter);
  std::erase_if(per_video, [](const TermPtr& conjunct) {
    return conjunct->has_call || Contains(conjunct, [](const Term& term) {
             return term.kind == Term::Kind::kInput && !IsPerVideo(term.slot);
           });
  });
  scan->video_filter = Conjunction(std::move(per_video));
}

// Computes no column that nothing reads, which spares a subquery's models too.
void PruneColumns(Plan& plan, const std::vector<bool>& needed) {
  std::vector<bool> read(plan.inputs.empty() ? 0 : plan.inputs[0].columns.size());
  const auto mark = [&](const TermPtr& root) {
    if (!root) return;
    Walk(root, [&](const TermPtr& term) {
      if (term->kind == Term::Kind::kInput) read[term->slot] = true;
    });
  };
  const auto mark_groups = [&](const auto& step) {
    std::fill_n(read.begin(), step.keys, true);
    for (const TermPtr& aggregate : step.aggregates) mark(aggregate);
  };
  const auto mark_added = [&](const Terms& terms) {
    std::copy_n(needed.begin(), read.size(), read.begin());
    for (const TermPtr& term : terms) mark(term);
  };
  std::visit(Overloaded{
                 [](step::Values&) {},
                 [&](step::Scan& scan) { scan.needed = needed; },
                 [&](step::Evaluate& evaluate) {
                   for (std::size_t i = 0; i < needed.size(); ++i) {
                     if (!needed[i]) evaluate.outputs[i] = ConstantTerm({}, {});
                     mark(evaluate.outputs[i]);
                   }
                   mark(evaluate.filter);
                   if (evaluate.frame_slot) read[*evaluate.frame_slot] = true;
                 },
                 [&](step::Aggregate& aggregate) { mark_groups(aggregate); },
                 [&](step::MergeWindows& merge) { mark_groups(merge); },
                 [&](step::Distinct& distinct) {
                   read = needed;
                   std::fill_n(read.begin(), distinct.keys, true);
                 },
                 [&](step::Sort& sort) {
                   read = needed;
                   for (const step::Sort::Key& key : sort.keys) read[key.slot] = true;
                   if (sort.spacing) read[sort.spacing->window_slot] = true;
                 },
                 [&](step::Over& over) { mark_added(over.terms); },
                 [&](step::Unnest& unnest) { mark_added(unnest.terms); },
                 [&](step::Union&) { read = needed; },
                 [&](step::Limit&) { read = needed; },
             },
             plan.step);
  for (Plan& input : plan.inputs) PruneColumns(input, read);
}

void MarkEarlyStops(Plan& plan, bool may_stop) {
  if (auto* evaluate = std::get_if<step::Evaluate>(&plan.step)) evaluate->may_stop_early = may_stop;
  if (const auto* limit = std::get_if<step::Limit>(&plan.step))
    may_stop |= limit->count.has_value();
  if (std::holds_alternative<step::Sort>(plan.step) ||
      std::holds_alternative<step::Over>(plan.step) ||
      std::holds_alternative<step::Aggregate>(plan.step)) {
    may_stop = false;
  }
  for (Plan& input : plan.inputs) MarkEarlyStops(input, may_stop);
}

}  // namespace

void Optimize(Plan& plan) {
  FilterVideos(plan);
  PruneColumns(plan, std::vector(plan.columns.size(), true));
  MarkEarlyStops(plan, false);
}

}  // namespace viva
