#include <ranges>

#include "core/overloaded.h"
#include "plan/columns.h"
#include "plan/rules/rule.h"

namespace viva {
namespace {

// Checks plan nodes one at a time, and keeps the first error.
struct Verifier {
  using Columns = std::vector<Field>;

  void Expect(bool holds, const auto&... problem) {
    if (!holds) status.Update(absl::InternalError(absl::StrCat(problem...)));
  }

  void CheckSlot(std::size_t slot, const Type& type, const Columns& input) {
    Expect(slot < input.size() && input[slot].type == type, "slot ", slot, " holds no ",
           type.ToString());
  }

  void CheckExprs(const ExprList& roots, const Columns& input) {
    for (const ExprPtr& root : roots) {
      if (!root) continue;
      Walk(root, [&](const ExprPtr& expr) {
        if (expr->is_input()) CheckSlot(expr->slot, expr->type, input);
        Expect(!expr->is_join_probe() || expr->slot < query.join_probes.size(), "no join probe");
      });
    }
  }

  void CheckEvaluate(const node::Evaluate& evaluate, Columns input) {
    if (evaluate.frame_slot) CheckSlot(*evaluate.frame_slot, Type::Image(), input);
    for (const node::TemporalOp& op : evaluate.temporal_ops) {
      CheckSlot(op.frame_slot, Type::Image(), input);
      CheckExprs({op.wanted}, input);
      CheckEvaluate(*op.subplan, FrameColumns(*op.table));
      Expect(op.slot >= input.size(), "a temporal operator reuses slot ", op.slot);
      input.resize(op.slot);
      input.push_back({"", op.type()});
    }
    Expect(!evaluate.filter || evaluate.filter->type == Type::Boolean(), "a filter is no BOOLEAN");
    CheckExprs({evaluate.filter, evaluate.watermark}, input);
    CheckExprs(evaluate.outputs, input);
  }

  void Check(const Plan& plan) {
    const std::size_t arity = plan.Is<node::Values, node::Scan, node::Read>() ? 0 : 1;
    Expect(plan.inputs.size() == arity || plan.Is<node::Union>(), "a node has the wrong inputs");
    if (!status.ok()) return;
    const Columns& input = plan.inputs.empty() ? plan.columns : plan.inputs[0].columns;
    std::size_t next = 0;  // The node's columns are checked from left to right.
    const auto gives = [&](const Columns& columns, std::size_t count) {
      Expect(count <= columns.size(), "a node passes on more columns than it is given");
      for (const Field& column : columns | std::views::take(count))
        CheckSlot(next++, column.type, plan.columns);
    };
    const auto passes_and_adds = [&](std::size_t passed, const ExprList& added) {
      gives(input, passed);
      CheckExprs(added, input);
      for (const ExprPtr& expr : added) CheckSlot(next++, expr->type, plan.columns);
    };
    std::visit(
        Overloaded{
            [&](const node::Evaluate& node) {
              CheckEvaluate(node, input);
              for (const ExprPtr& output : node.outputs) {
                if (output) CheckSlot(next, output->type, plan.columns);
                ++next;
              }
            },
            [&](const node::Aggregate& node) { passes_and_adds(node.keys, node.aggregates); },
            [&](const node::MergeWindows& node) { passes_and_adds(node.keys, node.aggregates); },
            [&](const node::Over& node) { passes_and_adds(input.size(), node.exprs); },
            [&](const node::Unnest& node) { passes_and_adds(input.size(), node.exprs); },
            [&](const node::Estimate& node) {
              CheckSlot(node.frame_slot, Type::Image(), input);
              gives(input, node.keys);
              next += 3 * node.measures.size();
            },
            [&](const node::Join& node) {
              gives(input, input.size());
              gives(query.build_sides.at(query.join_probes.at(node.join_probe).side).rows.columns,
                    plan.columns.size() - input.size());
            },
            [&](const node::Sort& node) {
              gives(input, input.size());
              for (const auto& key : node.keys) Expect(key.slot < next, "no sort key ", key.slot);
            },
            [&](const node::Union&) {
              for (const Plan& each : plan.inputs) {
                next = 0;
                gives(each.columns, plan.columns.size());
              }
            },
            [&](const auto&) { gives(input, input.size()); },
        },
        plan.node);
    Expect(next == plan.columns.size(), "a node gives ", next, " of ", plan.columns.size(),
           " columns");
  }

  const QueryPlan& query;
  absl::Status status;
};

}  // namespace

absl::Status VerifyPlan(QueryPlan& plan) {
  Verifier verifier{plan};
  for (const Plan* part : AllNodes(plan)) verifier.Check(*part);
  return verifier.status;
}

}  // namespace viva
