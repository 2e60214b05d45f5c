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

absl::StatusOr<Plan> ThenEvaluate(Plan input, TermPtr filter, const Terms& outputs);

// Has one step compute `term`, by adding it to that step's `outputs`. Returns how the next step
// reads it.
TermPtr Carry(Terms& outputs, const TermPtr& term);

// Carries a column of frames, if there is one: even a function that reads no pixels has its results
// stored by frame.
void CarryFrames(Terms& outputs, const std::vector<Field>& columns);

// The terms that AND joins. Null has none.
Terms Conjuncts(const TermPtr& condition);
// The inverse.
TermPtr Conjunction(Terms conjuncts);

}  // namespace viva
