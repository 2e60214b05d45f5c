#include "plan/node_hinter.h"

#include <algorithm>
#include <memory>
#include <set>

#include "absl/strings/str_join.h"
#include "core/corrections.h"
#include "plan/columns.h"
#include "plan/nodes.h"

namespace viva {
namespace {

using enum Hint::Kind;
using Policy = HintSubstitution::Policy;

// Hints that imply each other could apply in any order, so general ones stop at these limits.
constexpr std::size_t kMostHintsAPath = 4;
constexpr std::size_t kMostSubstitutions = 48;

bool HasText(const std::vector<std::string>& texts, const std::string& text) {
  return std::ranges::count(texts, text) != 0;
}

// Whether the target takes a call that the premise does not.
bool MaySave(const BoundHint& hint) {
  if (hint.seconds > 0) return hint.target->has_call;
  return CallsIn({hint.premise, hint.target}).size() > CallsIn({hint.premise}).size();
}

}  // namespace

NodeHinter::NodeHinter(const Table& table, std::span<const BoundHint> hints,
                       const BindContext& bind_context, ExprList lineage, node::Evaluate& node)
    : table_(table),
      hints_(hints),
      bind_context_(bind_context),
      lineage_(std::move(lineage)),
      node_(node) {
  for (const node::TemporalOp& op : node.temporal_ops)
    lineage_.push_back(InputExpr(kOuterSlot + op.slot, {}));
  // The last hint for a target is tried first: named hints, and then chains.
  for (const bool named : {false, true}) {
    for (const BoundHint& hint : hints) {
      if (hint.named == named) by_target_.emplace(MeaningOf(hint.target), &hint);
    }
  }
}

void NodeHinter::Apply() {
  for (const ExprPtr& root : ExprsOf(node_)) {
    Walk(root, [&](const ExprPtr& expr) {
      if (expr->type == Type::Boolean()) in_node_.push_back(Lift(expr));
    });
  }
  const std::size_t earlier_temporal_ops = node_.temporal_ops.size();
  if (node_.filter) node_.filter = WithHints(node_.filter, {});
  for (ExprPtr& output : node_.outputs) output = WithHints(output, {});
  for (node::TemporalOp& op : std::span(node_.temporal_ops).subspan(earlier_temporal_ops)) {
    ExprList wanted = Conjuncts(op.wanted);
    wanted.insert(wanted.begin(), MayPass(node_.filter, op.slot));
    op.wanted = Conjunction(std::move(wanted));
  }
}

std::map<const BoundHint*, bool> NodeHinter::FindProxies() const {
  std::map<const BoundHint*, bool> found;
  std::vector<std::pair<ExprPtr, bool>> open;
  if (node_.filter) open.emplace_back(node_.filter, true);
  for (const ExprPtr& output : node_.outputs) open.emplace_back(output, false);
  while (!open.empty()) {
    const ExprPtr expr = Regrouped(open.back().first);
    const bool helps = open.back().second;
    open.pop_back();
    if (!expr->has_call) continue;
    const auto [begin, end] = by_target_.equal_range(Lift(expr));
    for (const BoundHint* hint : std::ranges::subrange(begin, end) | std::views::values) {
      if (hint->kind == kProxy && (hint->named || MaySave(*hint))) found[hint] |= helps;
    }
    for (const ExprPtr& arg : expr->args) open.emplace_back(arg, helps && IsJunction(*expr));
  }
  return found;
}

ExprPtr NodeHinter::WithHints(const ExprPtr& expr, const Path& path) {
  // A column that an earlier node computed was hinted there.
  const bool is_computed = expr->is_input() && !lineage_[expr->slot]->is_input();
  if (expr->is_constant() || expr->kind == BoundExpr::Kind::kSubstitution || is_computed)
    return expr;
  std::string key = absl::StrCat(expr->id, absl::StrJoin(path.hints, "\n"));
  for (const ExprPtr& unknown : path.unknown) key += unknown->id;
  if (const auto done = hinted_.find(key); done != hinted_.end()) return done->second;

  const std::string meaning = Lift(expr);
  const ExprPtr whole = Regrouped(expr);
  ExprPtr result = Rewrite(
      whole, [&](const ExprPtr& part) { return part == whole ? nullptr : WithHints(part, path); });
  if (result->id == whole->id) result = expr;
  const auto [begin, end] = by_target_.equal_range(meaning);
  for (const BoundHint* hint : std::ranges::subrange(begin, end) | std::views::values) {
    if (HasText(path.targets, meaning) || !Applies(*hint, path)) continue;
    Path further = path;
    AppendAll(further.hints, hint->names);
    if (hint->kind != kStable) further.targets.push_back(meaning);
    if (!hint->named) further.unknown.push_back(result);
    ++substitutions_;
    if (const ExprPtr premise = PremiseOf(*hint, further)) {
      ExprPtr said = Said(*hint, premise);
      if (const ExprPtr is_corrected = IsCorrected(expr))  // A correction outranks a hint.
        said = OnlyIf(*bind_context_.Apply({"NOT", {is_corrected}}), said);
      result = SubstitutionExpr(result, said,
                                {hint->named ? Policy::kAlways : Policy::kIfWorth, hint->names});
    }
  }
  return hinted_[key] = result;
}

// Where a hint's target is a subset of an AND's or an OR's operands, groups those as one operand.
ExprPtr NodeHinter::Regrouped(const ExprPtr& junction) const {
  if (!IsJunction(*junction)) return junction;
  std::map<std::string, ExprPtr> operands;
  for (const ExprPtr& operand : junction->args) operands.emplace(Lift(operand), operand);
  std::set<std::set<std::string>> groups;
  for (const BoundHint& hint : hints_) {
    if (hint.target->kind != junction->kind) continue;
    std::set<std::string> group;
    for (const ExprPtr& operand : hint.target->args) group.insert(MeaningOf(operand));
    if (group.size() > 1 && group.size() < operands.size() &&
        std::ranges::includes(operands | std::views::keys, group)) {
      groups.insert(std::move(group));
    }
  }
  if (groups.empty()) return junction;

  BoundExpr regrouped = *junction;
  std::erase_if(regrouped.args, [&](const ExprPtr& operand) {
    return std::ranges::any_of(groups,
                               [&](const auto& group) { return group.contains(Lift(operand)); });
  });
  for (const std::set<std::string>& group : groups) {
    const auto holds_it = [&](const auto& other) { return std::ranges::includes(other, group); };
    if (std::ranges::count_if(groups, holds_it) > 1) continue;
    BoundExpr part = *junction;
    std::erase_if(part.args,
                  [&](const ExprPtr& operand) { return !group.contains(Lift(operand)); });
    regrouped.args.push_back(MakeBoundExpr(std::move(part)));
  }
  return MakeBoundExpr(std::move(regrouped));
}

bool NodeHinter::Applies(const BoundHint& hint, const Path& path) const {
  if (hint.kind == kProxy || std::ranges::find_first_of(hint.names, path.hints) != hint.names.end())
    return false;
  const std::string premise = MeaningOf(hint.premise);
  if (HasText(path.targets, premise)) return false;
  if (!hint.named)
    return MaySave(hint) && path.hints.size() < kMostHintsAPath &&
           substitutions_ < kMostSubstitutions;
  // A node that has both halves of an EXCLUDES must compute one, and that is A.
  const auto is_forward = [&](const BoundHint& other) { return other.names == hint.names; };
  return &*std::ranges::find_if(hints_, is_forward) == &hint || !HasText(in_node_, premise);
}

ExprPtr NodeHinter::PremiseOf(const BoundHint& hint) { return PremiseOf(hint, {hint.names}); }

ExprPtr NodeHinter::PremiseOf(const BoundHint& hint, const Path& path) {
  if (hint.seconds > 0) return AddTemporalOp(hint, path);
  const ExprPtr premise = Lower(hint.premise);
  if (!premise) return nullptr;
  node::Evaluate both = node_;
  both.outputs.push_back(premise);
  return FitsOneNode(both) ? WithHints(premise, path) : nullptr;
}

ExprPtr NodeHinter::AddTemporalOp(const BoundHint& hint, const Path& path) {
  const ExprList stored = FrameInputs(table_);
  const ExprPtr frame = Lower(stored[kFrameSlot]);
  if (!frame) return nullptr;

  node::Evaluate subplan{.outputs = {hint.premise}};
  NodeHinter inner(table_, hints_, bind_context_, stored, subplan);
  inner.substitutions_ = substitutions_;
  // The neighbouring rows may be none that the query wants, so their errors must not fail it.
  const ExprPtr asked = inner.WithHints(hint.premise, {path.hints, path.targets});
  subplan.outputs = {NullOnError(asked)};
  substitutions_ = inner.substitutions_;

  ExprList wanted;
  std::ranges::transform(path.unknown, std::back_inserter(wanted), IsUnknown);
  const std::size_t slot = lineage_.size();
  node_.temporal_ops.push_back(
      {.kind =
           hint.kind == kStable ? node::TemporalOp::Kind::kStable : node::TemporalOp::Kind::kNearby,
       .table = &table_,
       .subplan = std::make_shared<node::Evaluate>(Standalone(std::move(subplan), kFrameSlot)),
       .seconds = hint.seconds,
       .named = hint.named,
       .frame_slot = frame->slot,
       .slot = slot,
       .wanted = Conjunction(std::move(wanted))});
  lineage_.push_back(InputExpr(kOuterSlot + slot, {}));
  return InputExpr(slot, {ToString(*hint.premise), hint.premise->type});
}

ExprPtr NodeHinter::Said(const BoundHint& hint, const ExprPtr& premise) const {
  const Type& type = hint.target->type;
  if (hint.kind != kSuperset && hint.kind != kExcludes) return premise;
  const ExprPtr no = ConstantExpr(type, type.is_list() ? Value(Value::List()) : Value(false));
  return OnlyIf(hint.kind == kSuperset ? *bind_context_.Apply({"NOT", {premise}}) : premise, no);
}

std::string NodeHinter::Lift(const ExprPtr& expr) const {
  return MeaningOf(Substitute(expr, lineage_));
}

ExprPtr NodeHinter::Lower(const ExprPtr& expr) const {
  bool lacks_column = false;
  const ExprPtr lowered = Rewrite(expr, [&](const ExprPtr& part) -> ExprPtr {
    if (part->is_constant()) return part;
    const auto column = std::ranges::find(lineage_, part->id, &BoundExpr::id);
    if (column != lineage_.end())
      return InputExpr(column - lineage_.begin(), {ToString(*part), part->type});
    lacks_column |= part->is_input();
    return nullptr;
  });
  return lacks_column ? nullptr : lowered;
}

}  // namespace viva
