#include "streaming/standing_query.h"

#include "core/overloaded.h"
#include "plan/columns.h"
#include "plan/nodes.h"
#include "plan/planner.h"
#include "sql/rewriting.h"

namespace viva {
namespace {

bool ReadsThePresent(const SourceNode& source) {
  return source.kind == SourceNode::Kind::kTable && !source.at;
}

absl::Status NeedsWindow(std::string_view what) {
  return QueryError(what,
                    " would never be final on a table that grows; give the table a window, such as "
                    "[RANGE 60 SECONDS SLIDE 10 SECONDS] or [ROWS 100]");
}

}  // namespace

absl::StatusOr<StandingQuery> StandingQuery::Of(Session& session, const Query& query,
                                                const std::shared_ptr<const Catalog>& catalog) {
  StandingQuery standing(query);
  RETURN_IF_ERROR(standing.FindTableIn(*catalog));
  if (standing.kind_ == Kind::kRows && IsApproximate(NodeOf(query).settings))
    return NeedsWindow("ERROR, RECALL, PRECISION or a BUDGET");
  ASSIGN_OR_RETURN(const auto select, standing.On(session, catalog, [](const std::string& name) {
    return Col(name, "frame_number") < 0;
  }));
  const QueryPlan& plan = select->plan();
  if (standing.kind_ == Kind::kRows) RETURN_IF_ERROR(standing.CheckGoesRowByRow(plan));
  // Rows between two windows are in no answer, and the pass has no catalog of the past.
  standing.is_shareable_ = IsAllShareable(plan) && standing.range() >= standing.slide() &&
                           select->catalog()->past.empty() && !session.read_only();

  for (const ExprPtr& call : CallsIn(AllCallsIn(plan))) {
    if (!session.cluster() || !call->function->recipe()) RETURN_IF_ERROR(call->function->Prepare());
    standing.cost_of_a_row_ += call->function->cost();
  }
  return standing;
}

absl::Status StandingQuery::FindTableIn(const Catalog& catalog) {
  int count = 0;
  const auto find = [&](const QueryNode& node) -> absl::StatusOr<bool> {
    for (const SourceNode& source : node.from) {
      if (!ReadsThePresent(source)) continue;
      ASSIGN_OR_RETURN(const Table* table, TableIn(catalog, source));
      if (!table->holds_video()) continue;
      ++count;
      table_ = table->name;
      if (!source.window) continue;
      RETURN_IF_ERROR(CheckWindow(window_ = *source.window, *table));
      kind_ = window_.slide ? Kind::kSliding : Kind::kLatest;
    }
    return false;
  };
  RETURN_IF_ERROR(Rewrite(query_, {.query = find}).status());
  if (count == 1) return absl::OkStatus();
  return QueryError(
      "a subscription follows one video table, and this query reads ",
      count == 0 ? "none" : "several; keep what it needs of the others in ordinary tables");
}

absl::Status StandingQuery::CheckGoesRowByRow(const QueryPlan& plan) {
  for (const auto* evaluate : NodesOfType<node::Evaluate>(plan)) {
    for (const node::TemporalOp& op : evaluate->temporal_ops) {
      if (op.kind == node::TemporalOp::Kind::kShots) return NeedsWindow("shots");
      // Later footage decides whether something was an event.
      if (op.tracking.output != TrackJob::Output::kDetections)
        return NeedsWindow("tracks, crossings or visits");
    }
  }
  const Plan* above = nullptr;
  const Plan* part = &plan.root;
  for (; !part->inputs.empty(); above = std::exchange(part, part->inputs.data())) {
    const std::string_view obstacle = std::visit(
        Overloaded{
            [&](const node::MergeWindows&) {
              return std::exchange(kind_, Kind::kEvents) == Kind::kEvents ? "a second time_window"
                                                                          : "";
            },
            [](const node::Aggregate&) { return "an aggregate"; },
            [](const node::Distinct&) { return "DISTINCT"; },
            [](const node::Over&) { return "OVER"; },
            [](const node::Limit&) { return "LIMIT"; },
            [](const node::Union&) { return "UNION ALL"; },
            [](const auto&) { return ""; },
        },
        part->node);
    if (!obstacle.empty()) return NeedsWindow(obstacle);
  }
  const auto* scan = std::get_if<node::Scan>(&part->node);
  if (!scan || scan->table->name != table_)
    return QueryError("a subscription with no window gives rows of ", table_,
                      ", so put that first in FROM");
  for (const ExprPtr& expr : ExprsOf(std::get<node::Evaluate>(above->node)))
    reads_durations_ |= Contains(expr, [](const BoundExpr& leaf) {
      return leaf.kind == BoundExpr::Kind::kInput && leaf.slot == kDurationSlot;
    });
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<PlannedSelect>> StandingQuery::On(
    Session& session, std::shared_ptr<const Catalog> catalog, Condition condition) const {
  const auto restrict = [&](QueryNode& node) -> absl::StatusOr<bool> {
    for (std::size_t i = 0; i < node.from.size(); ++i) {
      SourceNode& source = node.from[i];
      if (!ReadsThePresent(source) || !absl::EqualsIgnoreCase(source.table, table_)) continue;
      if (kind_ == Kind::kSliding) source.window.reset();
      Restrict(node, i, condition(source.name()));
      return true;
    }
    return false;
  };
  ASSIGN_OR_RETURN(const Query narrowed, Rewrite(query_, {.query = restrict}));
  ASSIGN_OR_RETURN(Snapshot snapshot, TakeSnapshot(session, narrowed, std::move(catalog)));
  const bool has_window = kind_ != Kind::kRows && kind_ != Kind::kEvents;
  return PlannedSelect::Of(session, std::move(snapshot),
                           {.is_micro_batch = true, .root_may_search = has_window});
}

node::MergeWindows* StandingQuery::MergeIn(QueryPlan& plan) {
  for (Plan* part = &plan.root; !part->inputs.empty(); part = part->inputs.data()) {
    if (auto* merge = std::get_if<node::MergeWindows>(&part->node)) return merge;
  }
  return nullptr;
}

}  // namespace viva
