#include "exec/shared_pass.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/status.h"
#include "exec/execute.h"
#include "exec/operators/join_table.h"
#include "plan/columns.h"
#include "plan/join_probes.h"
#include "plan/nodes.h"

namespace viva {
namespace {

struct FirstNode {
  const node::Scan* scan = nullptr;
  const node::Evaluate* evaluate = nullptr;
  std::size_t plan = 0;
};

bool ProbesJoins(const node::Evaluate& evaluate) {
  return std::ranges::any_of(ExprsOf(evaluate), HasJoinProbe);
}

// Whether the node's join probes can be renumbered, and their build sides run without a call.
bool CanMoveJoinProbes(const node::Evaluate& evaluate, const QueryPlan& plan) {
  const auto in_lambda = [](const ExprPtr& expr) {
    return Contains(expr,
                    [](const BoundExpr& part) { return part.body && HasJoinProbe(part.body); });
  };
  const auto nests = [](const JoinProbe& probe) { return probe.rest && HasJoinProbe(probe.rest); };
  return std::ranges::none_of(ExprsOf(evaluate), in_lambda) &&
         std::ranges::none_of(plan.join_probes, nests) && !BuildSidesHaveCalls(plan);
}

// The nodes after scans that examine all their rows. Those that call a service are left out, since
// its failures are not cached, and would be paid for twice.
std::vector<FirstNode> ShareableNodes(const QueryPlan& plan) {
  if (plan.budget || !NodesOfType<node::Estimate>(plan).empty()) return {};
  const auto is_service = [](const ExprPtr& call) {
    return call->function->signature().service.has_value();
  };
  const auto probes_joins = [](const node::TemporalOp& op) { return ProbesJoins(*op.subplan); };
  std::vector<FirstNode> nodes;
  ForEachNode(plan, [&](const Plan& part) {
    const auto* scan =
        part.inputs.empty() ? nullptr : std::get_if<node::Scan>(&part.inputs[0].node);
    if (!scan || scan->search || scan->nearest) return;
    const auto& evaluate = std::get<node::Evaluate>(part.node);
    const ExprList calls = AllCallsIn(evaluate);
    if (calls.empty() || evaluate.may_stop_early || std::ranges::any_of(calls, is_service) ||
        std::ranges::any_of(evaluate.temporal_ops, probes_joins) ||
        (ProbesJoins(evaluate) && !CanMoveJoinProbes(evaluate, plan)))
      return;
    nodes.push_back({scan, &evaluate});
  });
  return nodes;
}

// Builds one scan and one Evaluate node that do the work of several on the same table.
class ScanMerger {
 public:
  explicit ScanMerger(const Table& table) : scan_{&table}, columns_(FrameColumns(table)) {}

  // The node's join probes are renumbered from `first_join_probe` on.
  void Add(const FirstNode& first, std::size_t first_join_probe) {
    const node::Evaluate& own = *first.evaluate;
    first_join_probe_ = first_join_probe;
    first_temporal_op_ = merged_.temporal_ops.size();
    for (node::TemporalOp temporal_op : own.temporal_ops) {
      temporal_op.slot += first_temporal_op_;
      temporal_op.wanted = Moved(temporal_op.wanted);
      temporal_op.tracking.within = Moved(temporal_op.tracking.within);
      merged_.temporal_ops.push_back(std::move(temporal_op));
    }
    const ExprPtr passes =
        IsTrue(own.filter ? Moved(own.filter) : ConstantExpr(Type::Boolean(), true));
    Intern(merged_.outputs, passes);
    for (const ExprPtr& output : own.outputs) {
      if (output && output->has_call) Intern(merged_.outputs, OnlyIf(passes, Moved(output)));
    }

    const ExprList conjuncts = Conjuncts(Moved(first.scan->filter));
    if (video_filters_.empty()) common_ = conjuncts;
    std::erase_if(common_, [&](const ExprPtr& expr) {
      return std::ranges::count(conjuncts, expr->id, &BoundExpr::id) == 0;
    });
    video_filters_.push_back(Moved(first.scan->video_filter));
  }

  Plan Finish() && {
    scan_.filter = Conjunction(common_);
    if (std::ranges::count(video_filters_, nullptr) == 0) {
      scan_.video_filter = video_filters_.size() == 1 ? video_filters_[0]
                                                      : MakeBoundExpr({.kind = BoundExpr::Kind::kOr,
                                                                       .type = Type::Boolean(),
                                                                       .name = "OR",
                                                                       .args = video_filters_});
    }
    return Then({std::move(scan_), columns_}, Standalone(std::move(merged_), kFrameSlot));
  }

 private:
  ExprPtr Moved(const ExprPtr& root) const {
    if (!root) return nullptr;
    return Rewrite(root, [&](const ExprPtr& expr) -> ExprPtr {
      const bool is_temporal = expr->is_input() && expr->slot >= columns_.size();
      if (!is_temporal && !expr->is_join_probe()) return nullptr;
      BoundExpr moved = *expr;
      moved.slot += is_temporal ? first_temporal_op_ : first_join_probe_;
      for (ExprPtr& arg : moved.args) arg = Moved(arg);
      return MakeBoundExpr(std::move(moved));
    });
  }

  node::Scan scan_;
  const std::vector<Field> columns_;
  node::Evaluate merged_;
  ExprList common_;  // The conjuncts that every scan has.
  ExprList video_filters_;
  std::size_t first_join_probe_ = 0;
  std::size_t first_temporal_op_ = 0;
};

absl::Status RunTogether(const std::vector<FirstNode>& nodes,
                         std::span<const QueryPlan* const> plans, QueryContext& context) {
  const auto tables = std::make_shared<JoinTables>();
  ScanMerger merger(*nodes[0].scan->table);
  for (const FirstNode& first : nodes) {
    merger.Add(first, tables->by_probe.size());
    if (!ProbesJoins(*first.evaluate)) continue;
    RETURN_IF_ERROR(BuildJoinTables(*plans[first.plan], context));
    std::ranges::move(context.join_tables->by_probe, std::back_inserter(tables->by_probe));
  }
  context.join_tables = tables;
  return Drain(std::move(merger).Finish(), context, [](const Batch&) { return absl::OkStatus(); });
}

void Apportion(Stats work, const std::vector<std::string>& warnings,
               const std::vector<FirstNode>& nodes, std::vector<Share>& shares) {
  for (const FirstNode& first : nodes) {
    std::ranges::copy(warnings, std::back_inserter(shares[first.plan].warnings));
    for (const ExprPtr& call : AllCallsIn(*first.evaluate)) {
      if (const auto made = work.calls.extract(call->name))
        shares[first.plan].stats.calls[call->name] += made.mapped();
    }
  }
  work.cached.clear();  // Each query counts its own cache hits.
  AddStats(work, shares[nodes[0].plan].stats);
}

}  // namespace

bool IsAllShareable(const QueryPlan& plan) {
  std::set<std::string> shared;
  for (const FirstNode& first : ShareableNodes(plan)) {
    for (const ExprPtr& call : AllCallsIn(*first.evaluate)) shared.insert(CallKey(*call).digest);
  }
  for (const node::Evaluate* evaluate : NodesOfType<node::Evaluate>(plan)) {
    for (const ExprPtr& call : AllCallsIn(*evaluate)) {
      if (!shared.contains(CallKey(*call).digest)) return false;
    }
  }
  return !shared.empty();
}

absl::StatusOr<std::vector<Share>> RunSharedPass(std::span<const QueryPlan* const> plans,
                                                 std::size_t least, QueryContext& context) {
  std::map<const Table*, std::vector<FirstNode>> by_table;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    for (const FirstNode& first : ShareableNodes(*plans[i]))
      by_table[first.scan->table].push_back({first.scan, first.evaluate, i});
  }
  std::vector<Share> shares(plans.size());
  for (const auto& [table, nodes] : by_table) {
    if (nodes.size() < least) continue;
    const Stopwatch watch;
    context.monitor().progress = {};
    context.ResetMetrics();
    RETURN_IF_ERROR(Executing(context, [&] { return RunTogether(nodes, plans, context); }));
    Stats work = context.metrics->stats();
    work.bytes_fetched += context.video_source().files->network().TakeBytesFetched();
    work.seconds = watch.seconds();
    Apportion(std::move(work), context.metrics->warnings(), nodes, shares);
  }
  return shares;
}

void AddStats(const Stats& more, Stats& total) {
  for (const auto counts : {&Stats::calls, &Stats::cached, &Stats::failed}) {
    for (const auto& [function, count] : more.*counts) (total.*counts)[function] += count;
  }
  total.frames_decoded += more.frames_decoded;
  total.pictures_encoded += more.pictures_encoded;
  total.blocks_linked += more.blocks_linked;
  total.bytes_fetched += more.bytes_fetched;
  total.bytes_loaded += more.bytes_loaded;
  total.seconds += more.seconds;
  total.dollars += more.dollars;
}

void AddShare(const Stats& share, Stats& own) {
  for (const auto& [function, count] : share.calls) own.cached[function] -= count;
  std::erase_if(own.cached, [](const auto& entry) { return entry.second <= 0; });
  AddStats(share, own);
}

}  // namespace viva
