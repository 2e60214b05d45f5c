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

// Has one step compute `term`, by adding it to that step's `outputs`. Returns how the next step
// reads it.
TermPtr Carry(Terms& outputs, const TermPtr& term);

// Carries a column of frames, if there is one: even a function that reads no pixels has its results
// stored by frame.
void CarryFrames(Terms& outputs, const std::vector<Field>& columns);

// `value`, computed only where the condition holds, and NULL elsewhere.
TermPtr OnlyIf(const TermPtr& condition, const TermPtr& value);

// The terms that AND joins. Null has none.
Terms Conjuncts(const TermPtr& condition);
// The inverse.
TermPtr Conjunction(Terms conjuncts);

}  // namespace viva
