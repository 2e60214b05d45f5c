// Drops the columns and the fields of detections that nothing reads, which spares a subquery's
// models too. It also settles which build sides are used and in which order, so no plan runs
// without it.

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/duplicate_boxes.h"
#include "core/overloaded.h"
#include "plan/rules/rule.h"

namespace viva {
namespace {

using Kind = BoundExpr::Kind;

void Raise(std::optional<Detail>& demand, std::optional<Detail> more) {
  demand = std::max(demand, more);
}

bool MayBePruned(const Type& type) {
  return type == Type::Detection() || type == Type::Detections();
}

// Stands in for an aggregate that nothing reads, which may be one that holds all of its rows.
class UnreadAccumulator final : public Accumulator {
 public:
  explicit UnreadAccumulator(Type type) : type_(std::move(type)) {}

  void Add(std::span<const Column>, const Rows&, std::size_t) override {}
  absl::StatusOr<Column> Emit(std::size_t count) override {
    return Column::Repeat(type_, {}, count);
  }
  absl::StatusOr<Value> Peek() const override { return Value(); }

 private:
  Type type_;
};

void PruneAggregates(node::Aggregate& node, const Demands& needed) {
  for (std::size_t i = 0; i < node.aggregates.size(); ++i) {
    if (needed[node.keys + i]) continue;
    BoundExpr unread = *node.aggregates[i];
    unread.accumulator = [type = unread.type] { return std::make_unique<UnreadAccumulator>(type); };
    node.aggregates[i] = std::make_shared<const BoundExpr>(std::move(unread));
  }
}

class Pruner {
 public:
  explicit Pruner(QueryPlan& plan) : plan_(plan), visited_(plan.build_sides.size()) {
    for (const BuildSide& side : plan.build_sides)
      side_demands_.emplace_back(side.rows.columns.size());
  }

  void Run() {
    // A build side is pruned after every node that probes it.
    Order(plan_.root);
    Prune(plan_.root, Demands(plan_.root.columns.size(), Detail::kAll));
    for (const std::size_t side : std::views::reverse(plan_.order)) {
      if (!plan_.build_sides[side].join_probes.empty())
        Prune(plan_.build_sides[side].rows, side_demands_[side]);
    }
    std::erase_if(plan_.order,
                  [&](std::size_t side) { return plan_.build_sides[side].join_probes.empty(); });
  }

 private:
  void Order(const Plan& plan) {
    if (const auto* join = std::get_if<node::Join>(&plan.node))
      Order(plan_.join_probes[join->join_probe]);
    if (const auto* evaluate = std::get_if<node::Evaluate>(&plan.node)) {
      for (const ExprPtr& expr : ExprsOf(*evaluate)) Order(expr);
    }
    for (const Plan& input : plan.inputs) Order(input);
  }

  void Order(const ExprPtr& root) {
    if (!root) return;
    Walk(root, [&](const ExprPtr& expr) {
      Order(expr->body);
      if (expr->is_join_probe()) Order(plan_.join_probes[expr->slot]);
    });
  }

  void Order(const JoinProbe& join_probe) {
    Order(join_probe.rest);
    if (visited_[join_probe.side]) return;
    visited_[join_probe.side] = true;
    Order(plan_.build_sides[join_probe.side].rows);
    plan_.order.push_back(join_probe.side);
  }

  void Use(std::size_t index) {
    const JoinProbe& join_probe = plan_.join_probes[index];
    plan_.build_sides[join_probe.side].join_probes.insert(index);
    Demands& columns = side_demands_[join_probe.side];
    for (const JoinProbe::Test& test : join_probe.equal) columns[test.column] = Detail::kAll;
    for (const auto& bound : {join_probe.at_most, join_probe.at_least}) {
      if (bound) columns[bound->column] = Detail::kAll;
    }
    for (const JoinProbe::Operand& operand : join_probe.operands) {
      if (operand.is_column) columns[operand.index] = Detail::kAll;
    }
    if (join_probe.fetched) columns[*join_probe.fetched] = Detail::kAll;
    Demands operands(join_probe.operands.size());
    Mark(join_probe.rest, Detail::kAll, operands);
  }

  // Notes what the expression reads, given how much of its own value is read.
  void Mark(const ExprPtr& expr, Detail demand, Demands& inputs) {
    if (!expr) return;
    if (expr->is_input()) return Raise(inputs[expr->slot], demand);
    if (const ExprPtr unmerged = UnmergedForTest(*expr))
      return Mark(unmerged, Detail::kLabel, inputs);
    if (expr->kind == Kind::kCall) details_[expr->id] = std::max(details_[expr->id], demand);
    if (expr->is_join_probe()) Use(expr->slot);
    Demands args(expr->args.size(),
                 std::max(expr->reads, MayBePruned(expr->type) ? demand : Detail::kLabel));
    if (expr->body) {
      std::ranges::fill(args, Detail::kLabel);
      Mark(expr->body, demand, args);
    }
    for (std::size_t i = 0; i < args.size(); ++i) {
      Mark(expr->args[i],
           MayBePruned(expr->args[i]->type) ? args[i].value_or(Detail::kAll) : Detail::kAll,
           inputs);
    }
  }

  void Prune(node::Evaluate& evaluate, const Demands& needed, Demands& read) {
    const std::size_t inputs = read.size();
    read.resize(inputs + evaluate.temporal_ops.size());
    for (std::size_t i = 0; i < needed.size(); ++i) {
      if (!needed[i]) evaluate.outputs[i] = nullptr;
      Mark(evaluate.outputs[i], needed[i].value_or(Detail::kAll), read);
    }
    Mark(evaluate.filter, Detail::kAll, read);
    for (const node::TemporalOp& op : std::views::reverse(evaluate.temporal_ops)) {
      if (!read[op.slot]) continue;
      read[op.frame_slot] = Detail::kAll;
      Mark(op.wanted, Detail::kAll, read);
    }
    std::erase_if(evaluate.temporal_ops,
                  [&](const node::TemporalOp& op) { return !read[op.slot]; });
    read.resize(inputs);
    if (details_.empty()) evaluate.frame_slot.reset();
    Mark(evaluate.watermark, Detail::kAll, read);
    if (evaluate.frame_slot) read[*evaluate.frame_slot] = Detail::kAll;
    evaluate.details = std::exchange(details_, {});
  }

  void Prune(Plan& plan, const Demands& needed) {
    Demands read(plan.inputs.empty() ? 0 : plan.inputs[0].columns.size());
    const auto pass_on = [&] { std::copy_n(needed.begin(), read.size(), read.begin()); };
    const auto mark_groups = [&](const auto& node) {
      std::fill_n(read.begin(), node.keys, Detail::kAll);
      for (const ExprPtr& aggregate : node.aggregates) Mark(aggregate, Detail::kAll, read);
    };
    const auto mark_added = [&](const ExprList& exprs) {
      pass_on();
      for (std::size_t i = 0; i < exprs.size(); ++i)
        Mark(exprs[i], needed[read.size() + i].value_or(Detail::kLabel), read);
    };
    std::visit(Overloaded{
                   [](node::Values&) {},
                   [&](node::Scan& scan) {
                     Demands per_video = needed;
                     Mark(scan.video_filter, Detail::kAll, per_video);
                   },
                   [&](node::Read& table) { table.needed = needed; },
                   [&](node::Evaluate& evaluate) { Prune(evaluate, needed, read); },
                   [&](node::Join& join) {
                     pass_on();
                     join.needed = needed;
                     for (const std::size_t slot : join.arguments) read[slot] = Detail::kAll;
                     Use(join.join_probe);
                     Demands& columns = side_demands_[plan_.join_probes[join.join_probe].side];
                     for (std::size_t i = read.size(); i < needed.size(); ++i)
                       Raise(columns[i - read.size()], needed[i]);
                   },
                   [&](node::Aggregate& aggregate) {
                     mark_groups(aggregate);
                     PruneAggregates(aggregate, needed);
                   },
                   [&](node::MergeWindows& merge) { mark_groups(merge); },
                   [&](node::Estimate&) { std::ranges::fill(read, Detail::kAll); },
                   [&](node::Distinct& distinct) {
                     pass_on();
                     std::fill_n(read.begin(), distinct.keys, Detail::kAll);
                   },
                   [&](node::Sort& sort) {
                     pass_on();
                     for (const node::Sort::Key& key : sort.keys) read[key.slot] = Detail::kAll;
                     if (sort.spacing) read[sort.spacing->window_slot] = Detail::kAll;
                   },
                   [&](node::Over& over) { mark_added(over.exprs); },
                   [&](node::Unnest& unnest) {
                     mark_added(unnest.exprs);
                     unnest.needed = needed;
                   },
                   [&](node::Union&) { pass_on(); },
                   [&](node::Limit&) { pass_on(); },
               },
               plan.node);
    for (Plan& input : plan.inputs) Prune(input, read);
  }

  QueryPlan& plan_;
  std::vector<bool> visited_;
  std::vector<Demands> side_demands_;
  std::map<std::string, Detail> details_;  // For the node that is being marked.
};

}  // namespace

absl::Status PruneColumns(const RuleContext& /*context*/, QueryPlan& plan) {
  Pruner(plan).Run();
  return absl::OkStatus();
}

}  // namespace viva
