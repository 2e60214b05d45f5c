#include "plan/nodes.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <ranges>

#include "core/images.h"
#include "core/status.h"
#include "core/values.h"
#include "plan/columns.h"

namespace viva {
namespace {

Field FieldOf(const BoundExpr& expr) { return {ToString(expr), expr.type}; }

// Two Evaluate nodes are not fused into one that would pass these limits.
constexpr std::size_t kMostFusedNodes = 10'000;
constexpr std::size_t kMostFusedDepth = 200;
constexpr std::size_t kMostFusedRepeats = 8;

// The distinct images that the calls are given.
ExprList ImagesIn(const ExprList& exprs) {
  ExprList images;
  for (const ExprPtr& call : CallsIn(exprs)) {
    for (const ExprPtr& arg : call->args) {
      if (arg->type == Type::Image()) Intern(images, arg);
    }
  }
  return images;
}

ExprPtr CaseExpr(const ExprPtr& when, const ExprPtr& then, const ExprPtr& other) {
  return MakeBoundExpr({.kind = BoundExpr::Kind::kCase,
                        .type = then->type,
                        .name = "case",
                        .args = {when, then, other}});
}

// How often the node repeats its most repeated concatenation of computed texts or lists. Such
// values can double in size at each level, so a small expression may mean much work.
std::size_t RepeatsOfJoinedValues(const node::Evaluate& evaluate) {
  const auto is_made = [](const ExprPtr& expr) {
    return !expr->args.empty() && !expr->type.is_number() && expr->type != Type::Boolean() &&
           !IsDetections(expr->type) && !IsMedia(expr->type);
  };
  std::map<std::string_view, std::size_t> repeats;
  std::size_t most = 0;
  for (const ExprPtr& root : ExprsOf(evaluate)) {
    Walk(root, [&](const ExprPtr& expr) {
      if (expr->kind == BoundExpr::Kind::kScalar && is_made(expr) &&
          std::ranges::count_if(expr->args, is_made) > 1)
        most = std::max(most, ++repeats[expr->id]);
    });
  }
  return most;
}

std::optional<node::Evaluate> Fuse(const node::Evaluate& first, const node::Evaluate& second) {
  ExprList conjuncts = Conjuncts(first.filter);
  for (const ExprPtr& conjunct : Conjuncts(second.filter)) {
    AppendAll(conjuncts, Conjuncts(Substitute(conjunct, first.outputs)));
  }
  node::Evaluate fused{Conjunction(std::move(conjuncts))};
  for (const ExprPtr& output : second.outputs)
    fused.outputs.push_back(Substitute(output, first.outputs));
  std::size_t nodes = 0;
  for (const ExprPtr& expr : ExprsOf(fused)) {
    nodes += expr->node_count;
    if (nodes > kMostFusedNodes || expr->depth > kMostFusedDepth) return std::nullopt;
  }
  if (RepeatsOfJoinedValues(fused) > std::max(kMostFusedRepeats, RepeatsOfJoinedValues(first)))
    return std::nullopt;
  return FitsOneNode(fused) ? std::optional(std::move(fused)) : std::nullopt;
}

// Moves the calls on one image out of `rest`, which then reads the outputs of the node returned.
node::Evaluate SplitOff(node::Evaluate& rest) {
  // The image of the first call that waits for no other image.
  ExprPtr image;
  for (const ExprPtr& call : CallsIn(ExprsOf(rest))) {
    if (const ExprList own = ImagesIn({call}); !image && own.size() == 1 && own[0]->is_input())
      image = own[0];
  }
  const auto fits = [&](const ExprPtr& expr) {
    return std::ranges::all_of(
        ImagesIn({expr}), [&](const ExprPtr& other) { return image && other->id == image->id; });
  };
  node::Evaluate first;
  const auto read = [&](const ExprPtr& root, bool early) {
    return Rewrite(root, [&](const ExprPtr& expr) -> ExprPtr {
      if (expr->is_constant()) return expr;
      return expr->is_input() || (early && fits(expr)) ? Carry(first.outputs, expr) : nullptr;
    });
  };
  ExprList now = Conjuncts(rest.filter);
  ExprList later = TakeIf(now, std::not_fn(fits));
  for (ExprPtr& conjunct : later) conjunct = read(conjunct, true);
  for (ExprPtr& output : rest.outputs) output = read(output, later.empty());
  first.filter = Conjunction(std::move(now));
  rest.filter = Conjunction(std::move(later));
  return first;
}

void VisitNodes(const Plan& plan, absl::FunctionRef<void(const Plan&)> visit) {
  visit(plan);
  for (const Plan& input : plan.inputs) VisitNodes(input, visit);
}

void AddNodes(Plan& plan, std::vector<Plan*>& nodes) {
  for (Plan& input : plan.inputs) AddNodes(input, nodes);
  nodes.push_back(&plan);
}

void AddSampledScans(Plan& plan, bool is_estimated, std::vector<SampledScan>& found) {
  is_estimated |= plan.Is<node::Estimate>();
  for (Plan& input : plan.inputs) {
    auto* scan = std::get_if<node::Scan>(&input.node);
    if (scan && (is_estimated || scan->search))
      found.push_back({scan, &std::get<node::Evaluate>(plan.node)});
    AddSampledScans(input, is_estimated, found);
  }
}

Plan ThenNode(Plan input, node::Evaluate evaluate) {
  SetFrameSlot(evaluate, input.columns);
  std::vector<Field> columns;
  for (const ExprPtr& output : evaluate.outputs) columns.push_back(FieldOf(*output));
  Plan plan = Then(std::move(input), std::move(evaluate));
  plan.columns = std::move(columns);
  return plan;
}

}  // namespace

absl::StatusOr<Plan> ThenEvaluate(Plan input, ExprPtr filter, const ExprList& outputs) {
  node::Evaluate evaluate{std::move(filter), outputs};
  for (const ExprPtr& call : CallsIn(ExprsOf(evaluate))) {
    ExprList images;
    for (const ExprPtr& arg : call->args) {
      if (arg->type == Type::Image() && Intern(images, arg) > 0) return TwoImages(call->name);
    }
  }
  if (const auto* below = std::get_if<node::Evaluate>(&input.node)) {
    if (std::optional<node::Evaluate> fused = Fuse(*below, evaluate)) {
      evaluate = *std::move(fused);
      input = Plan(std::move(input.inputs[0]));
    }
  }
  while (!FitsOneNode(evaluate)) input = ThenNode(std::move(input), SplitOff(evaluate));
  Plan plan = ThenNode(std::move(input), std::move(evaluate));
  for (std::size_t i = 0; i < outputs.size(); ++i) plan.columns[i] = FieldOf(*outputs[i]);
  return plan;
}

ExprList ExprsOf(const node::Evaluate& evaluate) {
  ExprList all = Conjuncts(evaluate.filter);
  AppendAll(all, evaluate.outputs);
  std::erase(all, nullptr);
  return all;
}

ExprList AllCallsIn(const node::Evaluate& evaluate) {
  ExprList exprs = ExprsOf(evaluate);
  for (const node::TemporalOp& op : evaluate.temporal_ops)
    AppendAll(exprs, AllCallsIn(*op.subplan));
  return CallsIn(exprs);
}

ExprList ColumnsOf(const Plan& plan, std::size_t first_slot) {
  const auto* evaluate = std::get_if<node::Evaluate>(&plan.node);
  ExprList columns;
  for (std::size_t i = 0; i < plan.columns.size(); ++i) {
    columns.push_back(
        InputExpr(first_slot + i, plan.columns[i], evaluate && evaluate->outputs[i]->has_call));
  }
  return columns;
}

bool HasCalls(const Plan& plan) {
  const auto* evaluate = std::get_if<node::Evaluate>(&plan.node);
  return (evaluate && std::ranges::any_of(ExprsOf(*evaluate), &BoundExpr::has_call)) ||
         std::ranges::any_of(plan.inputs, HasCalls);
}

ExprPtr Carry(ExprList& outputs, const ExprPtr& expr) {
  return InputExpr(Intern(outputs, expr), FieldOf(*expr));
}

void CarryInputs(ExprList& outputs, const Plan& input) {
  for (const ExprPtr& column : ColumnsOf(input)) {
    if (!column->costly) Carry(outputs, column);
  }
}

ExprPtr OnlyIf(const ExprPtr& condition, const ExprPtr& value) {
  return CaseExpr(condition, value, ConstantExpr(value->type, {}));
}

bool FitsOneNode(const node::Evaluate& evaluate) {
  const ExprList images = ImagesIn(ExprsOf(evaluate));
  return images.size() <= 1 && std::ranges::all_of(images, &BoundExpr::is_input);
}

void SetFrameSlot(node::Evaluate& evaluate, const std::vector<Field>& columns) {
  const ExprList exprs = ExprsOf(evaluate);
  const auto any = std::ranges::find(columns, Type::Image(), &Field::type);
  if (const ExprList images = ImagesIn(exprs); !images.empty()) {
    evaluate.frame_slot = images[0]->slot;
  } else if (any != columns.end() && std::ranges::any_of(exprs, &BoundExpr::has_call)) {
    evaluate.frame_slot = any - columns.begin();
  }
}

node::Evaluate Standalone(node::Evaluate evaluate, std::optional<std::size_t> frame_slot) {
  evaluate.details.clear();
  for (const ExprPtr& call : CallsIn(ExprsOf(evaluate))) evaluate.details[call->id] = Detail::kAll;
  evaluate.frame_slot = evaluate.details.empty() ? std::nullopt : frame_slot;
  return evaluate;
}

ExprPtr MayPass(const ExprPtr& filter, std::size_t slot) {
  ExprList usable = Conjuncts(filter);
  std::erase_if(usable, [&](const ExprPtr& conjunct) { return ReadsSlotsFrom(conjunct, slot); });
  if (usable.empty()) return ConstantExpr(Type::Boolean(), true);
  return IfKnown(IsTrue(Conjunction(std::move(usable))), true);
}

ExprPtr IsTrue(const ExprPtr& condition) {
  return CaseExpr(condition, ConstantExpr(Type::Boolean(), true),
                  ConstantExpr(Type::Boolean(), false));
}

bool IsSameForAVideo(const ExprPtr& expr) {
  return !expr->has_call && !Contains(expr, [](const BoundExpr& part) {
    return part.kind == BoundExpr::Kind::kSubstitution ||
           (part.is_input() && !IsPerVideo(part.slot));
  });
}

std::vector<SampledScan> SampledScansIn(QueryPlan& plan) {
  std::vector<SampledScan> found;
  for (Plan* tree : plan.Trees()) AddSampledScans(*tree, false, found);
  return found;
}

bool ReadsSlotsFrom(const ExprPtr& expr, std::size_t slot) {
  return Contains(expr,
                  [&](const BoundExpr& part) { return part.is_input() && part.slot >= slot; });
}

void ForEachNode(const QueryPlan& plan, absl::FunctionRef<void(const Plan&)> visit) {
  VisitNodes(plan.root, visit);
  for (const std::size_t side : std::views::reverse(plan.order))
    VisitNodes(plan.build_sides[side].rows, visit);
}

std::vector<Plan*> AllNodes(QueryPlan& plan) {
  std::vector<Plan*> nodes;
  for (Plan* tree : plan.Trees()) AddNodes(*tree, nodes);
  return nodes;
}

ExprList Conjuncts(const ExprPtr& condition) {
  if (!condition) return {};
  return condition->kind == BoundExpr::Kind::kAnd ? condition->args : ExprList{condition};
}

ExprPtr Conjunction(ExprList conjuncts) {
  if (conjuncts.size() < 2) return conjuncts.empty() ? nullptr : conjuncts[0];
  return MakeBoundExpr({.kind = BoundExpr::Kind::kAnd,
                        .type = Type::Boolean(),
                        .name = "AND",
                        .args = std::move(conjuncts)});
}

}  // namespace viva
