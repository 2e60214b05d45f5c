#pragma once

#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "plan/plan.h"

// Helpers that put one step on top of a plan.

namespace viva {

// For a step that gives the columns that it is given.
Plan Then(Plan input, auto step) {
  Plan plan{std::move(step), input.columns};
  plan.inputs.push_back(std::move(input));
  return plan;
}

// Where it can, it becomes one with an Evaluate below it, so that a subquery's models wait for the
// cheap conditions around it. Calls on several images take a step for each.
absl::StatusOr<Plan> ThenEvaluate(Plan input, TermPtr filter, const Terms& outputs);

// The plan's columns as the next step reads them, from `first_slot` on. They are marked costly if
// its last step runs a function for them.
Terms ColumnsOf(const Plan& plan, std::size_t first_slot = 0);

// Whether any of its steps runs a function.
bool HasCalls(const Plan& plan);

// The conjuncts of its filter, and the outputs that are read.
Terms TermsOf(const step::Evaluate& evaluate);

// Its distinct calls, with those that its probes make.
Terms AllCallsIn(const step::Evaluate& evaluate);

// Has one step compute `term`, by adding it to that step's `outputs`. Returns how the next step
// reads it.
TermPtr Carry(Terms& outputs, const TermPtr& term);

// Carries the columns that cost nothing, which are pruned unless a later step has a use for them:
// results are stored by frame, and a hint may read any column.
void CarryInputs(Terms& outputs, const Plan& input);

// `value`, computed only where the condition holds, and NULL elsewhere.
TermPtr OnlyIf(const TermPtr& condition, const TermPtr& value);

// Whether one step can do it, which decodes one column of frames.
bool FitsOneStep(const step::Evaluate& evaluate);

// From the step's calls, and the columns of its input.
void SetFrameSlot(step::Evaluate& evaluate, const std::vector<Field>& columns);

// Completes a step that is run by itself, as no part of a plan that is optimised.
step::Evaluate Standalone(step::Evaluate evaluate, std::optional<std::size_t> frame_slot);

// FALSE for the rows that `filter`, which may be null, rejects with no call and by the columns
// before `slot`. Else TRUE.
TermPtr MayPass(const TermPtr& filter, std::size_t slot);

// The condition as WHERE sees it: FALSE where it is NULL.
TermPtr IsTrue(const TermPtr& condition);

// Whether a term over the columns of a scan takes no call, and has one value for each video.
bool IsSameForAVideo(const TermPtr& term);

// A scan that searches, or that an Estimate draws from, and the step that follows it.
struct SampledScan {
  step::Scan* scan = nullptr;
  step::Evaluate* evaluate = nullptr;
};
std::vector<SampledScan> SampledScansIn(QueryPlan& plan);

bool ReadsSlotsFrom(const TermPtr& term, std::size_t slot);

// Visits the steps of the root, last first, and then those of the sides that are used.
void ForEachStep(const QueryPlan& plan, absl::FunctionRef<void(const Plan&)> visit);

// The terms that AND joins. Null has none.
Terms Conjuncts(const TermPtr& condition);
// The inverse.
TermPtr Conjunction(Terms conjuncts);

}  // namespace viva
