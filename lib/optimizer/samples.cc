#include "optimizer/samples.h"

#include <algorithm>
#include <random>
#include <utility>

#include "core/status.h"
#include "plan/columns.h"
#include "plan/hints.h"
#include "plan/join_probes.h"
#include "plan/nodes.h"

namespace viva {
namespace {

// `around` has the build sides that the node probes, if any.
absl::Status RunNode(QueryPlan around, node::Scan scan, node::Evaluate evaluate,
                     QueryContext& context, Sink sink) {
  const Table& table = *scan.table;
  around.budget.reset();
  around.root =
      Then({std::move(scan), FrameColumns(table)}, Standalone(std::move(evaluate), kFrameSlot));
  return Execute(around, context, sink);
}

// The first node that follows a scan, preferring one with calls.
const Plan* FindFirstNode(const QueryPlan& plan) {
  const Plan* found = nullptr;
  ForEachNode(plan, [&](const Plan& part) {
    const bool follows_scan = !part.inputs.empty() && part.inputs[0].Is<node::Scan>();
    if (follows_scan && (!found || (HasCalls(part) && !HasCalls(*found)))) found = &part;
  });
  return found;
}

void DropJoinProbes(node::Evaluate& evaluate) {
  ExprList conjuncts = Conjuncts(evaluate.filter);
  std::erase_if(conjuncts, HasJoinProbe);
  evaluate.filter = Conjunction(std::move(conjuncts));
  for (ExprPtr& output : evaluate.outputs) {
    if (output && HasJoinProbe(output)) output = nullptr;
  }
  for (node::TemporalOp& temporal_op : evaluate.temporal_ops) temporal_op.wanted = nullptr;
}

// The node that FindFirstNode gives, and its scan, taken out of their plan.
struct DetachedNode {
  static absl::StatusOr<DetachedNode> Of(const QueryPlan& plan) {
    const Plan* first = FindFirstNode(plan);
    if (!first) return QueryError("a sample is of frames, and this query reads no video table");
    DetachedNode detached{plan, std::get<node::Scan>(first->inputs[0].node),
                          std::get<node::Evaluate>(first->node), ColumnsOf(first->inputs[0]),
                          first->columns};
    detached.scan.search.reset();
    detached.scan.nearest.reset();
    // A build side would run its functions on all its rows, and not on a sample.
    if (BuildSidesHaveCalls(plan)) {
      detached.around = {};
      detached.scan = {detached.scan.table};
      DropJoinProbes(detached.evaluate);
    }
    return detached;
  }

  QueryPlan around;
  node::Scan scan;
  node::Evaluate evaluate;
  ExprList stored;
  std::vector<Field> columns;
};

absl::StatusOr<Trial> Try(DetachedNode detached, FrameList frames, QueryContext& context) {
  const node::Evaluate& evaluate = detached.evaluate;
  Trial trial;
  node::Evaluate tried{.temporal_ops = evaluate.temporal_ops};
  const auto show = [&](std::string name, const ExprPtr& expr) {
    trial.columns.push_back({std::move(name), expr->type});
    tried.outputs.push_back(expr);
  };
  for (const FrameSlot slot : {kVideoSlot, kFrameNumberSlot, kTimeSlot, kFrameSlot})
    show(detached.stored[slot]->name, detached.stored[slot]);
  const ExprPtr passes =
      IsTrue(evaluate.filter ? evaluate.filter : ConstantExpr(Type::Boolean(), true));
  show("matches", passes);
  for (std::size_t i = 0; i < evaluate.outputs.size(); ++i) {
    if (const ExprPtr& output = evaluate.outputs[i]; output && output->has_call)
      show(detached.columns[i].name, OnlyIf(passes, output));
  }
  detached.scan.only = Column::Of(Type::Image(), std::move(frames));
  RETURN_IF_ERROR(RunNode(std::move(detached.around), std::move(detached.scan), std::move(tried),
                          context, AppendTo(trial.rows)));
  return trial;
}

}  // namespace

absl::Status RunOver(const Table& table, node::Evaluate evaluate, std::optional<FrameList> only,
                     QueryContext& context, Sink sink) {
  node::Scan scan{&table};
  if (only) scan.only = Column::Of(Type::Image(), *std::move(only));
  return RunNode({}, std::move(scan), std::move(evaluate), context, sink);
}

FrameList SpreadSample(const FrameList& frames, std::int64_t count) {
  if (count >= std::ssize(frames)) return frames;
  std::mt19937_64 random(frames.size());
  FrameList sample;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t begin = i * std::ssize(frames) / count;
    const std::int64_t end = (i + 1) * std::ssize(frames) / count;
    sample.push_back(frames[begin + random() % (end - begin)]);
  }
  return sample;
}

absl::StatusOr<const Table*> TableToSample(const QueryPlan& plan) {
  ASSIGN_OR_RETURN(const DetachedNode detached, DetachedNode::Of(plan));
  return detached.scan.table;
}

bool ConditionsShowAllHints(const QueryPlan& plan) {
  const absl::StatusOr<DetachedNode> detached = DetachedNode::Of(plan);
  if (!detached.ok()) return false;
  const QueryPlan conditions{.root = {node::Evaluate{.filter = detached->evaluate.filter}}};
  return std::ranges::includes(HintsIn(conditions).deciding, HintsIn(plan).deciding);
}

absl::StatusOr<FrameList> FramesInDoubt(const QueryPlan& plan, QueryContext& context) {
  ASSIGN_OR_RETURN(const DetachedNode detached, DetachedNode::Of(plan));
  node::Evaluate prefilter{.outputs = {detached.stored[kFrameSlot]}};
  for (const node::TemporalOp& temporal_op : detached.evaluate.temporal_ops) {
    if (!AllCallsIn(*temporal_op.subplan).empty()) break;
    prefilter.temporal_ops.push_back(temporal_op);
  }
  prefilter.filter =
      MayPass(detached.evaluate.filter, prefilter.temporal_ops.empty()
                                            ? detached.stored.size()
                                            : prefilter.temporal_ops.back().slot + 1);
  FrameList open;
  QueryContext unmetered = context.Unmetered();
  const auto collect = [&](const Batch& batch) {
    AppendAll(open, batch.columns[0].data().ints);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(
      RunNode(detached.around, detached.scan, std::move(prefilter), unmetered, collect));
  return open;
}

absl::StatusOr<Trial> TryConditions(const QueryPlan& plan, FrameList frames,
                                    QueryContext& context) {
  ASSIGN_OR_RETURN(DetachedNode detached, DetachedNode::Of(plan));
  detached.evaluate.outputs.clear();
  return Try(std::move(detached), std::move(frames), context);
}

absl::StatusOr<Trial> TryOnSample(const QueryPlan& plan, std::int64_t count,
                                  QueryContext& context) {
  ASSIGN_OR_RETURN(const FrameList open, FramesInDoubt(plan, context));
  ASSIGN_OR_RETURN(DetachedNode detached, DetachedNode::Of(plan));
  return Try(std::move(detached), SpreadSample(open, count), context);
}

}  // namespace viva
