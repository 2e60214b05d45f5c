#include "database/retention.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "absl/time/clock.h"
#include "database/erasure.h"
#include "database/result_data.h"
#include "database/snapshot.h"
#include "plan/planner.h"
#include "sql/location.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace viva {
namespace {

// An erasure rewrites the database's file, so it comes 24 times in a period, and at most hourly.
double SecondsBetweenErasures(const Retention& retention) {
  return std::clamp(retention.seconds / 24, 1.0, 3600.0);
}

// A recording that another table has is that table's too. One that grows keeps its end.
absl::StatusOr<std::map<const Video*, Fragments>> FindExpired(const Catalog& catalog,
                                                              const Table& table,
                                                              const Retention& retention,
                                                              const FragmentStore& store) {
  std::set<std::int64_t> shared;
  for (const Table& other : catalog.tables) {
    for (const Video& video : other.videos) {
      if (&other != &table) shared.insert(video.segment.id);
    }
  }
  std::map<const Video*, Fragments> expired;
  for (const Video& video : table.videos) {
    if (!video.recording || shared.contains(video.segment.id)) continue;
    const double second =
        absl::ToDoubleSeconds(absl::Now() - video.Start().value()) - retention.seconds;
    ASSIGN_OR_RETURN(Fragments old, store.Expired(video, second, retention));
    if (!old.empty() && video.MayGrow() && old.back().end_frame == video.segment.frames)
      old.pop_back();
    if (!old.empty()) expired[&video] = std::move(old);
  }
  return expired;
}

absl::StatusOr<QueryReport> FindExceptions(Session& session,
                                           const std::shared_ptr<const Catalog>& catalog,
                                           const Table& table, const std::string& except,
                                           const std::map<const Video*, Fragments>& expired,
                                           std::map<const Video*, Stretches>& found) {
  std::vector<FrameSpan> spans;
  for (const auto& [video, fragments] : expired) {
    // The row that covers a fragment's start may lie before it.
    const Segment& segment = video->segment;
    const double a_row =
        table.fps ? std::ceil(static_cast<double>(segment.frames) / segment.duration / *table.fps)
                  : 0;
    spans.push_back(
        {video,
         std::llround(std::max(0.0, static_cast<double>(fragments.front().first_frame) - a_row)),
         fragments.back().end_frame});
  }
  ASSIGN_OR_RETURN(const Expr holds, ParseExpression(except));
  ASSIGN_OR_RETURN(
      QueryReport report,
      FindStretches(session, catalog, table,
                    NodeOf(Query::Table(table.name).Where(IsInSpans(table.name, spans) && holds)),
                    found));
  if (!report.stats.failed.empty())
    return FunctionError("nothing is erased while calls of ", report.stats.failed.begin()->first,
                         " fail");
  return report;
}

// None if there was nothing to erase.
absl::StatusOr<std::optional<Result>> Expire(Session& session,
                                             const std::shared_ptr<const Catalog>& catalog,
                                             const Table& table) {
  if (!table.retention) return std::nullopt;
  const Retention& retention = *table.retention;
  FragmentStore store = session.store->segments.fragments();
  ASSIGN_OR_RETURN(const auto expired, FindExpired(*catalog, table, retention, store));
  std::map<const Video*, Stretches> held;
  QueryReport report;
  if (!expired.empty() && !retention.except.empty()) {
    ASSIGN_OR_RETURN(report,
                     FindExceptions(session, catalog, table, retention.except, expired, held));
  }
  // That may have taken long.
  ASSIGN_OR_RETURN(const auto newest, session.store->catalog.Newest());
  const Table* now = FindNamed(newest->tables, table.name);
  if (!now || !now->retention || now->retention->id != retention.id) return std::nullopt;

  std::map<const Video*, Stretches> doomed;
  for (const auto& [video, fragments] : expired) {
    Fragments spared;
    for (const Fragment& fragment : fragments) {
      const std::pair time(fragment.StartSeconds(), fragment.EndSeconds());
      Touches(held[video], time.first, time.second) ? spared.push_back(fragment)
                                                    : doomed[video].push_back(time);
    }
    RETURN_IF_ERROR(store.Spare(*video, spared, retention));
  }
  if (doomed.empty()) return std::nullopt;
  return PurgeStretches(session, *catalog, table, doomed, {}, std::move(report));
}

absl::StatusOr<std::string> DefineException(Session& session, const Catalog& catalog,
                                            const Table& table, const Expr& except) {
  RETURN_IF_ERROR(CheckQuery(session, catalog, Query::Table(table.name).Where(except)).status());
  ASSIGN_OR_RETURN(std::string sql, ToSql(except));
  if (!IsUtf8(sql)) return QueryError("the condition must be UTF-8 text");
  return sql;
}

}  // namespace

absl::StatusOr<Result> SetRetention(Session& session, const statement::SetRetention& set) {
  if (set.seconds && !(*set.seconds > 0 && std::isfinite(*set.seconds)))
    return QueryError("a retention lasts above 0 seconds, not ", *set.seconds);
  if (set.except && !set.seconds)
    return QueryError("an exception needs a time to keep the rest for");
  RETURN_IF_ERROR(session.store->catalog.Change(
      "set retention", [&](const Catalog& catalog, CatalogEdit& edit) -> absl::Status {
        ASSIGN_OR_RETURN(const Table* table, FindVideoTable(catalog, set.table));
        if (table->retention) edit.Remove(table->retention->id);
        ASSIGN_OR_RETURN(std::string except,
                         set.except ? DefineException(session, catalog, *table, *set.except) : "");
        if (set.seconds)
          edit.Put(ToEntry(Retention{0, *set.seconds, std::move(except)}, table->id));
        return absl::OkStatus();
      }));
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*catalog, set.table));
  const auto erased = Expire(session, catalog, *table);
  RETURN_IF_ERROR(Prefixed(erased.status(), "the retention is set, but not yet applied: "));
  return erased->has_value() ? **erased : Erasure(session).Report({});
}

absl::StatusOr<Result> ShowRetention(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  std::vector<std::vector<Value>> rows;
  for (const Table& table : catalog->tables) {
    if (const std::optional<Retention>& kept = table.retention)
      rows.push_back({table.name, kept->seconds, kept->except.empty() ? Value() : kept->except});
  }
  return MakeResult(
      {{"table_name", Type::Text()}, {"seconds", Type::Double()}, {"except_where", Type::Text()}},
      rows);
}

absl::Status KeepRetention(Session& session) {
  std::map<std::int64_t, Stopwatch> since_last;  // By retention.
  for (; session.monitor.Poll().ok(); std::this_thread::sleep_for(4 * Monitor::kInterval)) {
    const auto catalog = session.store->catalog.Newest();
    for (const Table& table :
         catalog.ok() ? std::span((*catalog)->tables) : std::span<const Table>()) {
      if (!table.retention) continue;
      const auto [last, is_first] = since_last.try_emplace(table.retention->id);
      if (!is_first && last->second.seconds() < SecondsBetweenErasures(*table.retention)) continue;
      const absl::Status status = Expire(session, *catalog, table).status();
      last->second = {};
      if (!status.ok() && status.code() != kStopped)
        session.Log(LogLevel::kStream, absl::StrCat("the retention of ", table.name,
                                                    " is not applied: ", status.message()));
    }
  }
  return absl::OkStatus();
}

}  // namespace viva
