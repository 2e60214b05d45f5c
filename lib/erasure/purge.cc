#include "erasure/purge.h"

#include <algorithm>
#include <set>

#include "core/values.h"
#include "plan/nodes.h"
#include "plan/planner.h"

namespace viva {
namespace {

// Adds the videos that only older versions have, if the condition can be tested without frames.
absl::Status FindDeleted(Session& session, const Catalog& catalog, const Table& table,
                         const QueryNode& rows, std::vector<PurgeTarget>& targets) {
  const BindContext bind_context = session.BindContextFor(catalog);
  std::set<std::string> present;
  for (const Video& video : table.videos) present.insert(video.source);
  ASSIGN_OR_RETURN(std::vector<Table> history, session.store().catalog.History());
  for (Table& past : history) {
    if (!absl::EqualsIgnoreCase(past.name, table.name)) continue;
    std::erase_if(past.videos.Edit(),
                  [&](const Video& video) { return present.contains(video.source); });
    if (past.videos.empty()) continue;
    const Expr condition = rows.where.value_or(true);
    const auto expr = BindOn(past, condition, bind_context);
    if (!expr.ok() || !IsSameForAVideo(*expr)) continue;
    QueryNode query = NodeOf(Query::Videos(table.name).Where(condition).Select({"video"}));
    const std::shared_ptr<const Catalog> then = WithPastTable(catalog, past, query);
    if (!CheckQuery(session, *then, MakeQuery(query)).ok()) continue;
    std::set<std::string, std::less<>> sources;
    const auto add = [&](const Batch& batch) {
      for (std::size_t row = 0; row < batch.size; ++row)
        sources.emplace(batch.columns[0].Text(row));
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(RunQuery(session, then, MakeQuery(query), add).status());
    for (const Video& video : past.videos) {
      if (sources.contains(video.source)) targets.push_back({video, {{0, video.segment.duration}}});
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool Touches(const TimeIntervals& intervals, double start, double end) {
  const auto next = std::ranges::upper_bound(intervals, start + kTimeSlack, {},
                                             &TimeIntervals::value_type::second);
  return next != intervals.end() && next->first < end - kTimeSlack;
}

std::shared_ptr<const Catalog> WithPastTable(const Catalog& catalog, Table table, QueryNode& rows) {
  auto then = std::make_shared<Catalog>(catalog);
  then->tables = {std::move(table)};
  auto both = std::make_shared<Catalog>(catalog);
  both->past = {std::move(then)};
  rows.from[0].at = {.value = catalog.version, .past = 0};
  return both;
}

absl::StatusOr<Result> Purge(Session& session, const Query& purged) {
  const QueryNode& rows = NodeOf(purged);
  if (!rows.IsOneTable())
    return QueryError("to purge rows, name one table, and at most a condition on it");
  if (rows.from[0].at || rows.from[0].window || rows.from[0].sample)
    return QueryError("AT, a window and SAMPLE belong in a query, and not in this statement");
  RETURN_IF_ERROR(session.CheckWritable());
  ASSIGN_OR_RETURN(const auto newest, session.catalog());
  const auto catalog = std::make_shared<Catalog>(*newest);
  catalog->box_reading = BoxReading::kWeakToo;
  ASSIGN_OR_RETURN(const Table* table,
                   FindTable(*catalog, {rows.from[0].table, rows.from[0].position}));
  if (!table->holds_video()) return PurgeRows(session, rows);

  std::map<const Video*, TimeIntervals> found;
  ASSIGN_OR_RETURN(QueryReport report, FindIntervals(session, catalog, *table, rows, found));
  std::vector<PurgeTarget> targets;
  targets.reserve(found.size());
  for (auto& [video, times] : found) targets.push_back({*video, std::move(times)});
  RETURN_IF_ERROR(FindDeleted(session, *catalog, *table, rows, targets));
  return PurgeVideos(session, *table, std::move(targets), PurgeCause::kStatement,
                     std::move(report));
}

}  // namespace viva
