#include "plan/steps.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <ranges>

#include <map>
#include "core/images.h"
#include "core/status.h"
#include "core/values.h"
#include "plan/columns.h"

namespace viva {
namespace {

Field FieldOf(const Term& term) { return {ToString(term), term.type}; }

// A step of more parts than this is not worth making out of two.
constexpr std::size_t kMostFusedNodes = 10'000;
constexpr std::size_t kMostFusedDepth = 200;
constexpr std::size_t kMostFusedRepeats = 8;

// The distinct images that the calls are given.
Terms ImagesIn(const Terms& terms) {
  Terms images;
  for (const TermPtr& call : CallsIn(terms)) {
    for (const TermPtr& arg : call->args) {
      if (arg->type == Type::Image()) Intern(images, arg);
    }
  }
  return images;
}

bool IsInput(const TermPtr& term) { return term->kind == Term::Kind::kInput; }

// How often the step computes its most repeated join of texts or lists that are computed
// themselves. Those can double in size at each level, so that a few parts mean much work.
std::size_t RepeatsOfJoinedValues(const step::Evaluate& evaluate) {
  const auto is_made = [](const TermPtr& term) {
    return !term->args.empty() && !term->type.is_number() && term->type != Type::Boolean() &&
           !IsDetections(term->type) && !IsMedia(term->type);
  };
  std::map<std::string_view, std::size_t> repeats;
  std::size_t most = 0;
  for (const TermPtr& root : TermsOf(evaluate)) {
    Walk(root, [&](const TermPtr& term) {
      if (term->kind == Term::Kind::kScalar && is_made(term) &&
          std::ranges::count_if(term->args, is_made) > 1)
        most = std::max(most, ++repeats[term->id]);
    });
  }
  return most;
}

std::optional<step::Evaluate> Fuse(const step::Evaluate& first, const step::Evaluate& second) {
  Terms conjuncts = Conjuncts(first.filter);
  for (const TermPtr& conjunct : Conjuncts(second.filter)) {
    std::ranges::copy(Conjuncts(Substitute(conjunct, first.outputs)),
                      std::back_inserter(conjuncts));
  }
  step::Evaluate fused{Conjunction(std::move(conjuncts))};
  for (const TermPtr& output : second.outputs)
    fused.outputs.push_back(Substitute(output, first.outputs));
  std::size_t nodes = 0;
  for (const TermPtr& term : TermsOf(fused)) {
    nodes += term->node_count;
    if (nodes > kMostFusedNodes || term->depth > kMostFusedDepth) return std::nullopt;
  }
  if (RepeatsOfJoinedValues(fused) > std::max(kMostFusedRepeats, RepeatsOfJoinedValues(first)))
    return std::nullopt;
  return FitsOneStep(fused) ? std::optional(std::move(fused)) : std::nullopt;
}

// Takes the work on one image out of `rest`, which then reads the outputs of the step returned.
step::Evaluate SplitOff(step::Evaluate& rest) {
  // The image of the first call that waits for no other image.
  TermPtr image;
  for (const TermPtr& call : CallsIn(TermsOf(rest))) {
    if (const Terms own = ImagesIn({call}); !image && own.size() == 1 && IsInput(own[0]))
      image = own[0];
  }
  const auto fits = [&](const TermPtr& term) {
    return std::ranges::all_of(
        ImagesIn({term}), [&](const TermPtr& other) { return image && other->id == image->id; });
  };
  step::Evaluate first;
  const auto read = [&](const TermPtr& root, bool early) {
    return Rewrite(root, [&](const TermPtr& term) -> TermPtr {
      if (term->is_constant()) return term;
      return IsInput(term) || (early && fits(term)) ? Carry(first.outputs, term) : nullptr;
    });
  };
  Terms now;
  Terms later;
  for (const TermPtr& conjunct : Conjuncts(rest.filter)) {
    fits(conjunct) ? now.push_back(conjunct) : later.push_back(read(conjunct, true));
  }
  for (TermPtr& output : rest.outputs) output = read(output, later.empty());
  first.filter = Conjunction(std::move(now));
  rest.filter = Conjunction(std::move(later));
  return first;
}

void VisitSteps(const Plan& plan, absl::FunctionRef<void(const Plan&)> visit) {
  visit(plan);
  for (const Plan& input : plan.inputs) VisitSteps(input, visit);
}

void AddSampledScans(Plan& plan, bool is_estimated, std::vector<SampledScan>& found) {
  is_estimated |= std::holds_alternative<step::Estimate>(plan.step);
  for (Plan& input : plan.inputs) {
    auto* scan = std::get_if<step::Scan>(&input.step);
    if (scan && (is_estimated || scan->search))
      found.push_back({scan, &std::get<step::Evaluate>(plan.step)});
    AddSampledScans(input, is_estimated, found);
  }
}

Plan ThenStep(Plan input, step::Evaluate evaluate) {
  SetFrameSlot(evaluate, input.columns);
  std::vector<Field> columns;
  for (const TermPtr& output : evaluate.outputs) columns.push_back(FieldOf(*output));
  Plan plan = Then(std::move(input), std::move(evaluate));
  plan.columns = std::move(columns);
  return plan;
}

}  // namespace

absl::StatusOr<Plan> ThenEvaluate(Plan input, TermPtr filter, const Terms& outputs) {
  step::Evaluate evaluate{std::move(filter), outputs};
  for (const TermPtr& call : CallsIn(TermsOf(evaluate))) {
    Terms images;
    for (const TermPtr& arg : call->args) {
      if (arg->type == Type::Image() && Intern(images, arg) > 0) return TwoImages(call->name);
    }
  }
  if (const auto* below = std::get_if<step::Evaluate>(&input.step)) {
    if (std::optional<step::Evaluate> fused = Fuse(*below, evaluate)) {
      evaluate = *std::move(fused);
      input = Plan(std::move(input.inputs[0]));
    }
  }
  while (!FitsOneStep(evaluate)) input = ThenStep(std::move(input), SplitOff(evaluate));
  Plan plan = ThenStep(std::move(input), std::move(evaluate));
  for (std::size_t i = 0; i < outputs.size(); ++i) plan.columns[i] = FieldOf(*outputs[i]);
  return plan;
}

Terms TermsOf(const step::Evaluate& evaluate) {
  Terms all = Conjuncts(evaluate.filter);
  all.insert(all.end(), evaluate.outputs.begin(), evaluate.outputs.end());
  std::erase(all, nullptr);
  return all;
}

Terms AllCallsIn(const step::Evaluate& evaluate) {
  Terms terms = TermsOf(evaluate);
  for (const step::Probe& probe : evaluate.probes)
    std::ranges::copy(AllCallsIn(*probe.question), std::back_inserter(terms));
  return CallsIn(terms);
}

Terms ColumnsOf(const Plan& plan, std::size_t first_slot) {
  const auto* evaluate = std::get_if<step::Evaluate>(&plan.step);
  Terms columns;
  for (std::size_t i = 0; i < plan.columns.size(); ++i) {
    columns.push_back(
        InputTerm(first_slot + i, plan.columns[i], evaluate && evaluate->outputs[i]->has_call));
  }
  return columns;
}

bool HasCalls(const Plan& plan) {
  const auto* evaluate = std::get_if<step::Evaluate>(&plan.step);
  return (evaluate && std::ranges::any_of(TermsOf(*evaluate), &Term::has_call)) ||
         std::ranges::any_of(plan.inputs, HasCalls);
}

TermPtr Carry(Terms& outputs, const TermPtr& term) {
  return InputTerm(Intern(outputs, term), FieldOf(*term));
}

void CarryInputs(Terms& outputs, const Plan& input) {
  for (const TermPtr& column : ColumnsOf(input)) {
    if (!column->costly) Carry(outputs, column);
  }
}

TermPtr OnlyIf(const TermPtr& condition, const TermPtr& value) {
  return MakeTerm({.kind = Term::Kind::kCase,
                   .type = value->type,
                   .name = "case",
                   .args = {condition, value, ConstantTerm(value->type, {})}});
}

bool FitsOneStep(const step::Evaluate& evaluate) {
  const Terms images = ImagesIn(TermsOf(evaluate));
  return images.size() <= 1 && std::ranges::all_of(images, IsInput);
}

void SetFrameSlot(step::Evaluate& evaluate, const std::vector<Field>& columns) {
  const Terms terms = TermsOf(evaluate);
  const auto any = std::ranges::find(columns, Type::Image(), &Field::type);
  if (const Terms images = ImagesIn(terms); !images.empty()) {
    evaluate.frame_slot = images[0]->slot;
  } else if (any != columns.end() && std::ranges::any_of(terms, &Term::has_call)) {
    evaluate.frame_slot = any - columns.begin();
  }
}

step::Evaluate Standalone(step::Evaluate evaluate, std::optional<std::size_t> frame_slot) {
  evaluate.details.clear();
  for (const TermPtr& call : CallsIn(TermsOf(evaluate))) evaluate.details[call->id] = Detail::kAll;
  evaluate.frame_slot = evaluate.details.empty() ? std::nullopt : frame_slot;
  return evaluate;
}

TermPtr MayPass(const TermPtr& filter, std::size_t slot) {
  Terms usable = Conjuncts(filter);
  std::erase_if(usable, [&](const TermPtr& conjunct) { return ReadsSlotsFrom(conjunct, slot); });
  if (usable.empty()) return ConstantTerm(Type::Boolean(), true);
  return IfKnown(IsTrue(Conjunction(std::move(usable))), true);
}

TermPtr IsTrue(const TermPtr& condition) {
  const Type truth = Type::Boolean();
  return MakeTerm({.kind = Term::Kind::kCase,
                   .type = truth,
                   .name = "case",
                   .args = {condition, ConstantTerm(truth, true), ConstantTerm(truth, false)}});
}

bool IsSameForAVideo(const TermPtr& term) {
  return !term->has_call && !Contains(term, [](const Term& part) {
    return part.kind == Term::Kind::kInfer ||
           (part.kind == Term::Kind::kInput && !IsPerVideo(part.slot));
  });
}

std::vector<SampledScan> SampledScansIn(QueryPlan& plan) {
  std::vector<SampledScan> found;
  AddSampledScans(plan.root, false, found);
  for (Side& side : plan.sides) AddSampledScans(side.rows, false, found);
  return found;
}

bool ReadsSlotsFrom(const TermPtr& term, std::size_t slot) {
  return Contains(
      term, [&](const Term& part) { return part.kind == Term::Kind::kInput && part.slot >= slot; });
}

void ForEachStep(const QueryPlan& plan, absl::FunctionRef<void(const Plan&)> visit) {
  VisitSteps(plan.root, visit);
  for (const std::size_t side : std::views::reverse(plan.order))
    VisitSteps(plan.sides[side].rows, visit);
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
