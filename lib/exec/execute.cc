#include "exec/execute.h"

#include <algorithm>
#include <array>
#include <deque>

#include "core/overloaded.h"
#include "core/status.h"
#include "exec/budget.h"
#include "exec/found_events.h"
#include "exec/operators/join_table.h"
#include "plan/nodes.h"

namespace viva {
namespace {

OperatorPtr MakeValues(std::optional<Batch> rows) {
  return MakeOperator(
      [rows = std::move(rows)]() mutable { return std::exchange(rows, std::nullopt); });
}

OperatorPtr MakeUnion(std::deque<OperatorPtr> inputs) {
  return MakeOperator([inputs = std::move(inputs)]() mutable -> NextBatch {
    for (; !inputs.empty(); inputs.pop_front()) {
      if (NextBatch batch = inputs.front()->Next(); !batch.ok() || *batch) return batch;
    }
    return std::nullopt;
  });
}

// An Evaluate that only passes on columns, or their fields, is not worth a trip to the thread pool.
class Project final : public Operator {
 public:
  static bool CanRun(const node::Evaluate& evaluate) {
    const auto computes = [](const BoundExpr& expr) {
      return !expr.is_input() &&
             (expr.kind != BoundExpr::Kind::kScalar || !expr.name.starts_with('.'));
    };
    return !evaluate.filter && !evaluate.watermark && evaluate.temporal_ops.empty() &&
           std::ranges::none_of(ExprsOf(evaluate),
                                [&](const ExprPtr& expr) { return Contains(expr, computes); });
  }

  Project(const node::Evaluate& node, OperatorPtr input, QueryContext& context)
      : node_(node), input_(std::move(input)), context_(context) {}

  NextBatch Next() override {
    RETURN_IF_ERROR(context_.Poll());
    ASSIGN_OR_RETURN(std::optional<Batch> batch, input_->Next());
    if (!batch || batch->size == 0) return batch;
    Batch out{batch->size};
    for (const ExprPtr& output : node_.outputs)
      out.columns.push_back(output ? ValuesOf(*output, *batch) : Column());
    return out;
  }

  std::optional<Window> watermark() const override { return input_->watermark(); }

 private:
  static Column ValuesOf(const BoundExpr& expr, const Batch& batch) {
    if (expr.is_input()) return batch.columns[expr.slot];
    Faults none;
    return expr.kernel(std::array{ValuesOf(*expr.args[0], batch)}, batch.size, none);
  }

  const node::Evaluate& node_;
  OperatorPtr input_;
  QueryContext& context_;
};

OperatorPtr Build(const Plan& plan, QueryContext& context);

OperatorPtr BuildNode(const Plan& plan, QueryContext& context) {
  const auto input = [&] { return Build(plan.inputs[0], context); };
  return std::visit(
      Overloaded{
          [](const node::Values& values) { return MakeValues(values.rows); },
          [](const node::Scan&) { return OperatorPtr(); },  // The Evaluate above makes the scan.
          [&](const node::Read& read) { return MakeRead(read, context); },
          [&](const node::Join& join) { return MakeJoin(join, input(), context); },
          [&](const node::Evaluate& evaluate) -> OperatorPtr {
            if (const auto* scan = std::get_if<node::Scan>(&plan.inputs[0].node))
              return MakeScan(*scan, evaluate, context);
            if (Project::CanRun(evaluate))
              return std::make_unique<Project>(evaluate, input(), context);
            return MakeEvaluate(evaluate, input(), Feed::kNode, context);
          },
          [&](const node::Aggregate& aggregate) { return MakeAggregate(aggregate, input()); },
          [&](const node::Estimate& estimate) { return MakeEstimate(estimate, plan, context); },
          [&](const node::MergeWindows& merge) {
            return MakeMergeWindows(merge, input(), context);
          },
          [&](const node::Distinct& distinct) { return MakeDistinct(distinct, input()); },
          [&](const node::Sort& sort) { return MakeSort(sort, input()); },
          [&](const node::Over& over) { return MakeOver(over, input(), context); },
          [&](const node::Unnest& unnest) { return MakeUnnest(unnest, input()); },
          [&](const node::Union&) {
            std::deque<OperatorPtr> inputs;
            for (const Plan& part : plan.inputs) inputs.push_back(Build(part, context));
            return MakeUnion(std::move(inputs));
          },
          [&](const node::Limit& limit) { return MakeLimit(limit, input()); },
      },
      plan.node);
}

// Runs a node with metrics of its own, for EXPLAIN.
class Profiled final : public Operator {
 public:
  Profiled(const Plan& plan, const QueryContext& context)
      : context_(context.Profiling(plan)), node_(BuildNode(plan, context_)) {}

  NextBatch Next() override {
    ASSIGN_OR_RETURN(std::optional<Batch> batch, node_->Next());
    if (batch)
      context_.metrics->Account([&](QueryMetrics::NodeWork& work) {
        work.rows += static_cast<std::int64_t>(batch->size);
      });
    return batch;
  }

  std::optional<Window> watermark() const override { return node_->watermark(); }

 private:
  QueryContext context_;
  OperatorPtr node_;
};

OperatorPtr Build(const Plan& plan, QueryContext& context) {
  OperatorPtr rows =
      context.profile ? std::make_unique<Profiled>(plan, context) : BuildNode(plan, context);
  return context.events ? context.events->Observe(plan, std::move(rows)) : std::move(rows);
}

absl::Status LoadBuildSide(const BuildSide& side, const QueryPlan& plan, QueryContext& context) {
  std::vector<Batch> batches;
  RETURN_IF_ERROR(Drain(side.rows, context, AppendTo(batches)));
  const Batch rows = batches.empty() ? Batch::Of(side.rows.columns, {})
                                     : Batch::Concatenate(std::exchange(batches, {}));
  for (const std::size_t join_probe : side.join_probes) {
    context.join_tables->by_probe[join_probe] =
        std::make_unique<JoinTable>(plan.join_probes[join_probe], rows);
    RETURN_IF_ERROR(context.Poll());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Drain(const Plan& plan, QueryContext& context, Sink sink) {
  const OperatorPtr root = Build(plan, context);
  std::vector<Batch> small;  // Cold results come a few rows at a time.
  for (std::size_t rows = 0;;) {
    ASSIGN_OR_RETURN(std::optional<Batch> batch, root->Next());
    const bool at_end = !batch;
    if (batch && batch->size > 0) {
      rows += batch->size;
      small.push_back(*std::move(batch));
    }
    if (rows >= (at_end ? 1 : kBatchRows / 8)) {
      const Batch all = Batch::Concatenate(std::exchange(small, {}));
      for (std::size_t begin = 0; begin < rows; begin += 2 * kBatchRows) {
        RETURN_IF_ERROR(sink(all.Slice(begin, std::min(rows, begin + 2 * kBatchRows))));
        RETURN_IF_ERROR(context.Poll());
      }
      rows = 0;
    }
    if (at_end) return absl::OkStatus();
  }
}

absl::Status Execute(const QueryPlan& plan, QueryContext& context, Sink sink) {
  if (plan.budget) context.budget = std::make_shared<Budget>(*plan.budget);
  return Executing(context, [&] {
    RETURN_IF_ERROR(BuildJoinTables(plan, context));
    return Drain(plan.root, context, sink);
  });
}

absl::Status BuildJoinTables(const QueryPlan& plan, QueryContext& context) {
  context.join_tables = std::make_shared<JoinTables>();
  context.join_tables->by_probe.resize(plan.join_probes.size());
  for (const std::size_t side : plan.order)
    RETURN_IF_ERROR(LoadBuildSide(plan.build_sides[side], plan, context));
  return absl::OkStatus();
}

absl::Status Executing(QueryContext& context, absl::FunctionRef<absl::Status()> body) {
  absl::Status status = Catching(kQueryError, body);
  context.join_tables->abandoned = true;
  if (context.budget && context.budget->has_skipped() &&
      context.metrics->guarantee().claim.kind == Claim::Kind::kExact)
    context.metrics->SetClaim({Claim::Kind::kPartial});
  context.budget = nullptr;
  status.Update(context.CommitResults());
  // Statistics only guide later plans, so losing them is no error.
  context.store().statistics.Commit().IgnoreError();
  return status;
}

}  // namespace viva
