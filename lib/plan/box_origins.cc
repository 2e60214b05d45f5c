#include "plan/box_origins.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "core/images.h"
#include "core/overloaded.h"
#include "plan/nodes.h"
#include "plan/subject.h"

namespace viva {
namespace {

bool HoldsDetections(const Type& type) {
  return type.kind() == Type::Kind::kDetection ||
         std::ranges::any_of(type.fields(), HoldsDetections, &Field::type);
}

// Rewrites each column of a plan as an expression over the columns of its tables. The results are
// for inspection, and cannot be evaluated.
class BoxTracer {
 public:
  explicit BoxTracer(const QueryPlan& query) : query_(query) {}

  ExprList Of(const Plan& plan) {
    const ExprList given = plan.inputs.empty() ? ExprList() : Of(plan.inputs[0]);
    ExprList columns = given;
    const auto add = [&](const ExprList& exprs) {
      for (const ExprPtr& expr : exprs) columns.push_back(Over(given, expr));
    };
    const auto group = [&](const auto& node) {
      columns.resize(node.keys);
      add(node.aggregates);
    };
    std::visit(
        Overloaded{[&](const node::Evaluate& node) { columns = OutputsOf(node, given); },
                   [&](const node::Unnest& node) { add(node.exprs); },
                   [&](const node::Over& node) { add(node.exprs); },
                   [&](const node::Join& node) { AppendAll(columns, SideOf(node.join_probe)); },
                   [&](const node::Aggregate& node) { group(node); },
                   [&](const node::MergeWindows& node) { group(node); },
                   [&](const node::Estimate& node) { columns.resize(node.keys); },
                   [&](const node::Union&) {
                     for (const Plan& other : std::span(plan.inputs).subspan(1))
                       std::ranges::transform(columns, Of(other), columns.begin(), Either);
                   },
                   [](const auto&) {}},
        plan.node);
    columns.resize(plan.columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (!columns[i]) columns[i] = InputExpr(leaves_++, plan.columns[i]);
    }
    return columns;
  }

 private:
  static ExprPtr Either(const ExprPtr& a, const ExprPtr& b) {
    return MakeBoundExpr({.kind = BoundExpr::Kind::kCase, .type = a->type, .args = {a, b}});
  }

  const ExprList& SideOf(std::size_t join_probe) {
    const std::size_t side = query_.join_probes[join_probe].side;
    if (!build_sides_.contains(side)) build_sides_.emplace(side, Of(query_.build_sides[side].rows));
    return build_sides_.at(side);
  }

  ExprList OutputsOf(const node::Evaluate& node, ExprList inputs) {
    for (const node::TemporalOp& op : node.temporal_ops) {
      inputs.resize(std::max(inputs.size(), op.slot + 1));
      inputs[op.slot] = op.subplan->outputs[0];
    }
    ExprList outputs;
    for (const ExprPtr& output : node.outputs) outputs.push_back(Over(inputs, output));
    return outputs;
  }

  ExprPtr Over(const ExprList& inputs, const ExprPtr& expr) {
    const auto source = [&](const ExprPtr& part) -> ExprPtr {
      if (part->kind == BoundExpr::Kind::kFetch)
        return SideOf(part->slot).at(query_.join_probes[part->slot].fetched.value_or(0));
      const bool is_input = part->is_input() && part->slot < inputs.size();
      return is_input ? inputs[part->slot] : nullptr;
    };
    return expr ? Rewrite(expr, source) : nullptr;
  }

  const QueryPlan& query_;
  std::map<std::size_t, ExprList> build_sides_;
  std::size_t leaves_ = 0;
};

// Adds the edits of the images that the expression's boxes were found in.
void AddEditsBehind(const ExprPtr& expr, absl::flat_hash_set<std::string>& seen, ExprList& edits) {
  if (!seen.insert(expr->id).second) return;
  if (expr->reads_pixels()) {
    // The calls of classify give labels alone.
    if (!IsForEachEdit(*expr))
      Intern(edits, expr->is_edited ? expr->args.back() : ConstantExpr(Type::Text(), ""));
    return;
  }
  const auto has_boxes = [](const ExprPtr& arg) { return HoldsDetections(arg->type); };
  const bool passes_on = std::ranges::any_of(expr->args, has_boxes);
  for (const ExprPtr& arg : expr->args) {
    // The detector of faces gives its boxes as a vector.
    if (passes_on ? has_boxes(arg) : arg->type == Type::Vector()) AddEditsBehind(arg, seen, edits);
  }
}

BoxOrigin OriginAmong(const ExprList& columns, const ExprPtr& boxes) {
  absl::flat_hash_set<std::string> seen;
  ExprList edits;
  AddEditsBehind(boxes, seen, edits);
  if (edits.empty()) return {""};
  const auto keeps_shape = [](const ExprPtr& text) {
    return text->is_constant() && FitsTheFrame(text->constant.Text(0));
  };
  if (edits.size() > 1)
    return std::ranges::all_of(edits, keeps_shape) ? BoxOrigin{""} : BoxOrigin{};
  if (edits[0]->is_constant()) return {std::string(edits[0]->constant.Text(0))};
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (IsImage(columns[i]->type) && EditsOf(columns[i])->id == edits[0]->id) return {{}, i};
  }
  return {};
}

}  // namespace

std::vector<BoxOrigin> BoxOriginsOf(const QueryPlan& plan) {
  if (std::ranges::none_of(plan.root.columns, HoldsDetections, &Field::type)) return {};
  const ExprList columns = BoxTracer(plan).Of(plan.root);
  std::vector<BoxOrigin> origins;
  for (const ExprPtr& column : columns)
    origins.push_back(HoldsDetections(column->type) ? OriginAmong(columns, column) : BoxOrigin{""});
  return origins;
}

}  // namespace viva
