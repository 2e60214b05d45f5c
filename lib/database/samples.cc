#include "database/samples.h"

#include <algorithm>
#include <random>
#include <utility>

#include "core/status.h"
#include "plan/columns.h"
#include "plan/hinting.h"
#include "plan/lookups.h"
#include "plan/steps.h"

namespace viva {
namespace {

// `around` has any sides that the step looks rows up in.
absl::Status RunStep(QueryPlan around, step::Scan scan, step::Evaluate evaluate,
                     QueryContext& context, Sink sink) {
  const Table& table = *scan.table;
  around.budget.reset();
  around.root =
      Then({std::move(scan), FrameColumns(table)}, Standalone(std::move(evaluate), kFrameSlot));
  return Execute(around, context, sink);
}

// The first step that follows a scan, one with calls if there is any.
const Plan* FindFirstStep(const QueryPlan& plan) {
  const Plan* found = nullptr;
  ForEachStep(plan, [&](const Plan& part) {
    const bool follows_scan =
        !part.inputs.empty() && std::holds_alternative<step::Scan>(part.inputs[0].step);
    if (follows_scan && (!found || (HasCalls(part) && !HasCalls(*found)))) found = &part;
  });
  return found;
}

void DropLookups(step::Evaluate& evaluate) {
  Terms conjuncts = Conjuncts(evaluate.filter);
  std::erase_if(conjuncts, HasLookup);
  evaluate.filter = Conjunction(std::move(conjuncts));
  for (TermPtr& output : evaluate.outputs) {
    if (output && HasLookup(output)) output = nullptr;
  }
  for (step::Probe& probe : evaluate.probes) probe.wanted = nullptr;
}

// That step, taken out of its plan.
struct LoneStep {
  static absl::StatusOr<LoneStep> Of(const QueryPlan& plan) {
    const Plan* first = FindFirstStep(plan);
    if (!first) return QueryError("a sample is of frames, and this query reads no video table");
    LoneStep lone{plan, std::get<step::Scan>(first->inputs[0].step),
                  std::get<step::Evaluate>(first->step), ColumnsOf(first->inputs[0]),
                  first->columns};
    lone.scan.search.reset();
    lone.scan.nearest.reset();
    // A side would run its functions on all its rows.
    if (std::ranges::any_of(plan.order,
                            [&](std::size_t side) { return HasCalls(plan.sides[side].rows); })) {
      lone.around = {};
      lone.scan = {lone.scan.table};
      DropLookups(lone.evaluate);
    }
    return lone;
  }

  QueryPlan around;
  step::Scan scan;
  step::Evaluate evaluate;
  Terms stored;
  std::vector<Field> columns;
};

absl::StatusOr<Trial> Try(LoneStep lone, FrameList frames, QueryContext& context) {
  const step::Evaluate& evaluate = lone.evaluate;
  Trial trial;
  step::Evaluate tried{.probes = evaluate.probes};
  const auto show = [&](std::string name, const TermPtr& term) {
    trial.columns.push_back({std::move(name), term->type});
    tried.outputs.push_back(term);
  };
  for (const FrameSlot slot : {kVideoSlot, kFrameNumberSlot, kTimeSlot, kFrameSlot})
    show(lone.stored[slot]->name, lone.stored[slot]);
  const TermPtr passes =
      IsTrue(evaluate.filter ? evaluate.filter : ConstantTerm(Type::Boolean(), true));
  show("matches", passes);
  for (std::size_t i = 0; i < evaluate.outputs.size(); ++i) {
    if (const TermPtr& output = evaluate.outputs[i]; output && output->has_call)
      show(lone.columns[i].name, OnlyIf(passes, output));
  }
  lone.scan.only = Column::Of(Type::Image(), std::move(frames));
  RETURN_IF_ERROR(RunStep(std::move(lone.around), std::move(lone.scan), std::move(tried), context,
                          [&](Batch batch) {
                            trial.rows.push_back(std::move(batch));
                            return absl::OkStatus();
                          }));
  return trial;
}

}  // namespace

absl::Status RunOver(const Table& table, step::Evaluate evaluate, std::optional<FrameList> only,
                     QueryContext& context, Sink sink) {
  step::Scan scan{&table};
  if (only) scan.only = Column::Of(Type::Image(), *std::move(only));
  return RunStep({}, std::move(scan), std::move(evaluate), context, sink);
}

FrameList SpreadSample(const FrameList& frames, std::int64_t count) {
  if (count >= std::ssize(frames)) return frames;
  std::mt19937_64 random(frames.size());
  FrameList sample;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t begin = i * std::ssize(frames) / count;
    const std::int64_t end = (i + 1) * std::ssize(frames) / count;
    sample.push_back(frames[begin + random() % (end - begin)]);
  }
  return sample;
}

absl::StatusOr<const Table*> TableToSample(const QueryPlan& plan) {
  ASSIGN_OR_RETURN(const LoneStep lone, LoneStep::Of(plan));
  return lone.scan.table;
}

bool ConditionsShowAllHints(const QueryPlan& plan) {
  const absl::StatusOr<LoneStep> lone = LoneStep::Of(plan);
  if (!lone.ok()) return false;
  const QueryPlan conditions{.root = {step::Evaluate{.filter = lone->evaluate.filter}}};
  return std::ranges::includes(HintsIn(conditions).deciding, HintsIn(plan).deciding);
}

absl::StatusOr<FrameList> FramesInDoubt(const QueryPlan& plan, QueryContext& context) {
  ASSIGN_OR_RETURN(const LoneStep lone, LoneStep::Of(plan));
  step::Evaluate sieve{.outputs = {lone.stored[kFrameSlot]}};
  for (const step::Probe& probe : lone.evaluate.probes) {
    if (!AllCallsIn(*probe.question).empty()) break;
    sieve.probes.push_back(probe);
  }
  sieve.filter = MayPass(lone.evaluate.filter,
                         sieve.probes.empty() ? lone.stored.size() : sieve.probes.back().slot + 1);
  FrameList open;
  QueryContext quiet = context.Quiet();
  RETURN_IF_ERROR(RunStep(lone.around, lone.scan, std::move(sieve), quiet, [&](const Batch& batch) {
    std::ranges::copy(batch.columns[0].data().ints, std::back_inserter(open));
    return absl::OkStatus();
  }));
  return open;
}

absl::StatusOr<Trial> TryConditions(const QueryPlan& plan, FrameList frames,
                                    QueryContext& context) {
  ASSIGN_OR_RETURN(LoneStep lone, LoneStep::Of(plan));
  lone.evaluate.outputs.clear();
  return Try(std::move(lone), std::move(frames), context);
}

absl::StatusOr<Trial> TryOnSample(const QueryPlan& plan, std::int64_t count,
                                  QueryContext& context) {
  ASSIGN_OR_RETURN(const FrameList open, FramesInDoubt(plan, context));
  ASSIGN_OR_RETURN(LoneStep lone, LoneStep::Of(plan));
  return Try(std::move(lone), SpreadSample(open, count), context);
}

}  // namespace viva
