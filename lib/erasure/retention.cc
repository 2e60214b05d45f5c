#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "core/times.h"
#include "engine/result_data.h"
#include "engine/snapshot.h"
#include "erasure/purge.h"
#include "plan/planner.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace viva {
namespace {

// A pass reads all of the catalog's history, so it comes 24 times in a period, and at most hourly.
double SecondsBetweenErasures(const Retention& retention) {
  return std::clamp(retention.seconds / 24, 1.0, 3600.0);
}

// The tables that have a retention, dropped ones too, each with the recordings that it governs. A
// recording that a table has is that table's, unless another has it too. One that has been deleted
// goes by the longest retention among the tables that had it, each as it was last.
absl::StatusOr<std::vector<Table>> FindGoverned(Store& store, const Catalog& catalog) {
  std::map<std::int64_t, std::vector<std::int64_t>> holders;  // Tables, by segment.
  for (const Table& table : catalog.tables) {
    for (const Video& video : table.videos) {
      if (video.recording) holders[video.segment.id].push_back(table.id);
    }
  }
  ASSIGN_OR_RETURN(std::vector<Table> history, store.catalog.History());
  std::map<std::int64_t, NameMap<std::pair<Table*, Video>>> last_entries;  // By segment and table.
  for (Table& table : history) {
    for (const Video& video : std::exchange(table.videos, {})) {
      if (video.recording) last_entries[video.segment.id][table.name] = {&table, video};
    }
  }
  for (const auto& [segment, entries] : last_entries) {
    const std::vector<std::int64_t>& now = holders[segment];
    const std::pair<Table*, Video>* longest = nullptr;
    for (const auto& entry : std::views::values(entries)) {
      const Table& table = *entry.first;
      if (!table.retention || !(now.empty() || now == std::vector{table.id})) continue;
      if (!longest || table.retention->seconds > longest->first->retention.value().seconds)
        longest = &entry;
    }
    if (longest) longest->first->videos.Edit().push_back(longest->second);
  }
  std::erase_if(history, [](const Table& table) { return table.videos.empty(); });
  for (Table& table : history) std::ranges::sort(table.videos.Edit(), {}, &Video::id);
  return history;
}

// The expired fragments of each video. A recording that is still growing keeps its last one.
absl::StatusOr<std::map<const Video*, Fragments>> FindExpired(Session& session,
                                                              const Table& table) {
  const Retention& retention = table.retention.value();
  const FragmentStore store = session.store().segments.fragments();
  std::map<const Video*, Fragments> expired;
  for (const Video& video : table.videos) {
    const double second = video.TimeAt(absl::ToDoubleSeconds(absl::Now() - video.Start().value()) -
                                       retention.seconds);
    ASSIGN_OR_RETURN(Fragments old, store.Expired(video, second, retention));
    if (!old.empty() && video.MayGrow() && old.back().end_frame == video.segment.frames)
      old.pop_back();
    if (old.empty()) continue;
    // Erasing its index alone would leave the footage beyond anyone's reach.
    if (video.recording.value().host.empty() && StampOf(video.source) &&
        !IsOwned(video.source, OwnerOf(session.store()))) {
      session.Log(LogLevel::kStream, "retention leaves ", video.source,
                  ", since this database did not record it there");
      continue;
    }
    expired[&video] = std::move(old);
  }
  return expired;
}

absl::StatusOr<QueryReport> FindExceptions(Session& session, const Catalog& catalog,
                                           const Table& table,
                                           const std::map<const Video*, Fragments>& expired,
                                           std::map<const Video*, TimeIntervals>& found) {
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
  const Retention& retention = table.retention.value();
  const absl::Cleanup restore = [&session, zone = session.zone()] { session.UseZone(zone); };
  if (!retention.zone.empty()) {
    ASSIGN_OR_RETURN(const absl::TimeZone zone, FindTimeZone(retention.zone));
    session.UseZone(zone);
  }
  ASSIGN_OR_RETURN(const Expr holds, ParseExpression(retention.except));
  QueryNode rows = NodeOf(Query::Table(table.name).Where(IsInSpans(table.name, spans) && holds));
  Catalog cautious = catalog;
  cautious.box_reading = retention.zone.empty() ? BoxReading::kAsFormat1 : BoxReading::kWeakToo;
  const std::shared_ptr<const Catalog> then = WithPastTable(cautious, table, rows);
  ASSIGN_OR_RETURN(QueryReport report, FindIntervals(session, then, table, rows, found));
  if (!report.stats.failed.empty())
    return FunctionError("nothing is erased while calls of ", report.stats.failed.begin()->first,
                         " fail");
  return report;
}

// Applies the retention of a table from FindGoverned. Returns nullopt if nothing was to be erased.
absl::StatusOr<std::optional<Result>> Expire(Session& session, const Catalog& catalog,
                                             const Table& table) {
  const Retention& retention = table.retention.value();
  ASSIGN_OR_RETURN(const auto expired, FindExpired(session, table));
  std::map<const Video*, TimeIntervals> held;
  QueryReport report;
  if (!expired.empty() && !retention.except.empty()) {
    ASSIGN_OR_RETURN(report, FindExceptions(session, catalog, table, expired, held));
  }
  // The exceptions may have taken long to find, and the retention have changed meanwhile.
  ASSIGN_OR_RETURN(const auto newest, session.catalog());
  const auto retention_in = [&](const Catalog& version) {
    const Table* named = FindNamed(version.tables, table.name);
    return named ? std::pair(named->id, named->retention.value_or(Retention()).id)
                 : std::pair<std::int64_t, std::int64_t>();
  };
  if (retention_in(*newest) != retention_in(catalog)) return std::nullopt;

  std::vector<PurgeTarget> to_erase;
  for (const auto& [video, fragments] : expired) {
    Fragments spared;
    TimeIntervals times;
    for (const Fragment& fragment : fragments) {
      const std::pair time(fragment.StartSeconds(), fragment.EndSeconds());
      Touches(held[video], time.first, time.second) ? spared.push_back(fragment)
                                                    : times.push_back(time);
    }
    RETURN_IF_ERROR(session.store().segments.fragments().Spare(*video, spared, retention));
    if (!times.empty()) to_erase.push_back({*video, std::move(times)});
  }
  if (to_erase.empty()) return std::nullopt;
  return PurgeVideos(session, table, std::move(to_erase), PurgeCause::kRetention,
                     std::move(report));
}

absl::StatusOr<std::string> DefineException(Session& session, const Catalog& catalog,
                                            const Table& table, const Expr& except) {
  RETURN_IF_ERROR(CheckQuery(session, catalog, Query::Table(table.name).Where(except)).status());
  ASSIGN_OR_RETURN(std::string sql, ToSql(except));
  if (!IsUtf8(sql)) return QueryError("the condition must be UTF-8 text");
  return sql;
}

}  // namespace

absl::StatusOr<Result> SetRetention(Session& session, const Name& name,
                                    std::optional<double> seconds,
                                    const std::optional<Expr>& condition) {
  if (seconds && !(*seconds > 0 && std::isfinite(*seconds)))
    return QueryError("a retention lasts above 0 seconds, not ", *seconds);
  if (condition && !seconds) return QueryError("an exception needs a time to keep the rest for");
  RETURN_IF_ERROR(
      session.ChangeCatalog("set retention", [&](const Catalog& catalog, CatalogEdit& edit) {
        ASSIGN_OR_RETURN(const Table* table, FindVideoTable(catalog, name));
        if (table->retention) edit.Remove(table->retention->id);
        ASSIGN_OR_RETURN(std::string except,
                         condition ? DefineException(session, catalog, *table, *condition) : "");
        if (seconds)
          edit.Put(
              ToEntry(Retention{0, *seconds, std::move(except), session.zone().name()}, table->id));
        return absl::OkStatus();
      }));
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*catalog, name));
  ASSIGN_OR_RETURN(const std::vector<Table> governed, FindGoverned(session.store(), *catalog));
  const auto own = std::ranges::find(governed, table->id, &Table::id);
  const auto erased = own == governed.end() ? std::nullopt : Expire(session, *catalog, *own);
  RETURN_IF_ERROR(Prefixed(erased.status(), "the retention is set, but not yet applied: "));
  return erased->has_value() ? **erased : Erasure(session).Report({});
}

absl::StatusOr<Result> ShowRetention(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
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
  std::vector<Retention> retentions;
  std::int64_t version = -1;
  const auto is_due = [&](const Retention& retention) {
    const auto last = since_last.find(retention.id);
    return last == since_last.end() || last->second.seconds() >= SecondsBetweenErasures(retention);
  };
  const auto log = [&](std::string_view table, const absl::Status& status) {
    if (!status.ok() && status.code() != kStopped)
      session.Log(LogLevel::kStream, "the retention of ", table,
                  " is not applied: ", status.message());
  };
  for (; session.monitor().Poll().ok(); std::this_thread::sleep_for(4 * Monitor::kInterval)) {
    const auto catalog = session.catalog();
    if (!catalog.ok()) continue;
    if (std::exchange(version, (*catalog)->version) != (*catalog)->version)
      retentions = session.store().catalog.EveryRetention().value_or(retentions);
    if (std::ranges::none_of(retentions, is_due)) continue;
    const absl::StatusOr<std::vector<Table>> governed = FindGoverned(session.store(), **catalog);
    log("any table", governed.status());
    std::vector<Retention> due = retentions;
    std::erase_if(due, std::not_fn(is_due));
    for (const Table& table : governed.ok() ? std::span(*governed) : std::span<const Table>()) {
      if (std::ranges::count(due, table.retention.value().id, &Retention::id) > 0)
        log(table.name, Expire(session, **catalog, table).status());
    }
    for (const Retention& retention : due) since_last[retention.id] = {};
  }
  return absl::OkStatus();
}

}  // namespace viva
