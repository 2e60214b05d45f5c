#include "plan/steps.h"

#include <algorithm>

#include "core/status.h"

namespace viva {
namespace {

Field FieldOf(const Term& term) { return {ToString(term), term.type}; }

// The column whose frames the calls read; or, if they read none, any column of frames.
absl::StatusOr<std::optional<std::size_t>> FindFrameSlot(const Terms& calls,
                                                         const std::vector<Field>& columns) {
  std::optional<std::size_t> slot;
  for (const TermPtr& call : calls) {
    for (const TermPtr& arg : call->args) {
      if (arg->type != Type::Image()) continue;
      if (arg->kind != Term::Kind::kInput || slot.value_or(arg->slot) != arg->slot) {
        return QueryError("the functions of one SELECT must all take the same IMAGE column, but ",
                          call->name, " is given ", ToString(*arg));
      }
      slot = arg->slot;
    }
  }
  const auto any = std::ranges::find(columns, Type::Image(), &Field::type);
  if (!slot && !calls.empty() && any != columns.end()) slot = any - columns.begin();
  return slot;
}

}  // namespace

absl::StatusOr<Plan> ThenEvaluate(Plan input, TermPtr filter, const Terms& outputs) {
  Terms all = outputs;
  if (filter) all.push_back(filter);
  ASSIGN_OR_RETURN(const auto frame_slot, FindFrameSlot(CallsIn(all), input.columns));
  Plan plan = Then(std::move(input), step::Evaluate{std::move(filter), outputs, frame_slot});
  plan.columns.clear();
  for (const TermPtr& output : outputs) plan.columns.push_back(FieldOf(*output));
  return plan;
}

TermPtr Carry(Terms& outputs, const TermPtr& term) {
  return InputTerm(Intern(outputs, term), FieldOf(*term));
}

void CarryFrames(Terms& outputs, const std::vector<Field>& columns) {
  const auto frames = std::ranges::find(columns, Type::Image(), &Field::type);
  if (frames != columns.end()) Carry(outputs, InputTerm(frames - columns.begin(), *frames));
}

Terms Conjuncts(const TermPtr& condition) {
  if (!condition) return {};
  return condition->kind == Term::Kind::kAnd ? condition->args : Terms{condition};
}

TermPtr Conjunction(Terms conjuncts) {
  if (conjuncts.size() < 2) return conjuncts.empty() ? nullptr : conjuncts[0];
  return MakeTerm({.kind = Term::Kind::kAnd,
                   .type = Type::Boolean(),
                   .name = "AND",
                   .args = std::move(conjuncts)});
}

}  // namespace viva
