#include <algorithm>
#include <limits>
#include <map>

#include "database/edits.h"
#include "database/erasure.h"
#include "media/recording.h"
#include "plan/planner.h"
#include "plan/steps.h"

namespace viva {
namespace {

Stretches Outside(const Stretches& times, const Stretches& cuts) {
  Stretches rest;
  for (auto [start, end] : times) {
    for (const auto& [from, to] : cuts) {
      if (to <= start || from >= end) continue;
      if (from > start + kTimeSlack) rest.emplace_back(start, from);
      start = to;
    }
    if (start < end - kTimeSlack) rest.emplace_back(start, end);
  }
  return rest;
}

// Erases what is known of some stretches of video. A video of which nothing is left goes too.
class VideoPurge {
 public:
  VideoPurge(Session& session, Erasure& erasure, const Table& table)
      : session_(session), store_(*session.store), erasure_(erasure), table_(table.id) {}

  // Before the transaction, since it may read the video.
  absl::Status Add(const Video& video, const Stretches& times) {
    const bool is_whole = times.size() == 1 && times[0].first <= kTimeSlack &&
                          times[0].second >= video.segment.duration - kTimeSlack;
    // Copies of a video share a segment, and so their stretches add up.
    const Stretches everything = {{0, video.segment.duration}};
    Stretches& all = times_[video.segment.id];
    all = Outside(everything, Outside(Outside(everything, all), times));
    if (is_whole) {
      whole_.insert(video.source);
    } else {
      ASSIGN_OR_RETURN(timelines_[video.segment.id], LoadTimeline(video, session_.archive));
    }
    session_.archive.files->Forget(video.source, video.stamp);
    return absl::OkStatus();
  }

  // A recording loses each fragment that the stretches touch. Its bytes go first, so that a crash
  // leaves none that nothing names.
  absl::Status AddRecording(const Video& video, const Stretches& times) {
    ASSIGN_OR_RETURN(const Fragments all, AllFragmentsOf(video));
    Fragments& gone = fragments_[video.segment.id];
    Stretches widened;
    bool keeps_some = false;
    for (const Fragment& fragment : all) {
      if (Touches(times, fragment.StartSeconds(), fragment.EndSeconds())) {
        gone.push_back(fragment);
        widened.emplace_back(fragment.StartSeconds(), fragment.EndSeconds());
      } else {
        keeps_some |= fragment.first_frame < video.segment.frames;
      }
    }
    if (gone.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(Add(video, keeps_some ? widened : Stretches{{0, video.segment.duration}}));
    return EraseBytes(video, gone, gone.size() == all.size());
  }

  // Its results stay if some table has the same content under another name.
  absl::Status AddDeleted(const Video& video, const Catalog& catalog) {
    whole_.insert(video.source);
    session_.archive.files->Forget(video.source, video.stamp);
    const auto has_it = [&](const Table& table) {
      return std::ranges::count(table.videos, video.source, &Video::source) > 0;
    };
    if (!video.recording || std::ranges::any_of(catalog.tables, has_it)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Fragments all, AllFragmentsOf(video));
    return EraseBytes(video, all, true);
  }

  absl::Status Run() {
    for (const auto& [segment, gone] : fragments_)
      RETURN_IF_ERROR(store_.segments.fragments().Erase(segment, gone));
    ASSIGN_OR_RETURN(const std::vector<Entry> past,
                     store_.catalog.Entries(CatalogStore::Age::kPast));
    for (const Entry& entry : past) {
      if (entry.kind == "video" && whole_.contains(entry.name))
        earlier_.insert(ContentOf(entry).segment);
    }
    RETURN_IF_ERROR(store_.catalog.Change("purge", [&](const Catalog& catalog, CatalogEdit& edit) {
      for (const Table& table : catalog.tables) RETURN_IF_ERROR(Edit(table, edit));
      return absl::OkStatus();
    }));
    std::set<std::int64_t> segments = earlier_;
    for (const auto& [segment, times] : times_) segments.insert(segment);
    RETURN_IF_ERROR(erasure_.ErasePast([&](const Entry&, const EntryContent& content) {
      return segments.contains(content.segment);
    }));
    RETURN_IF_ERROR(erasure_.EraseStoredImages(segments));

    ASSIGN_OR_RETURN(const auto known, store_.segments.All());
    std::set<std::string> transcripts;
    for (const std::int64_t segment : segments) {
      if (!known.contains(segment)) continue;
      transcripts.insert(known.at(segment).transcript);
      if (!in_use_.contains(segment)) {
        ASSIGN_OR_RETURN(const std::int64_t results, erasure_.eraser.EraseSegment(segment));
        erasure_.counts.results += results;
      } else if (times_.contains(segment)) {
        ASSIGN_OR_RETURN(const std::string rest,
                         RestOfTranscript({.segment = known.at(segment),
                                           .transcript = known.at(segment).transcript}));
        RETURN_IF_ERROR(erasure_.eraser.SetTranscript(segment, rest));
      }
    }
    RETURN_IF_ERROR(erasure_.EraseTranscripts(transcripts));
    return EraseResults();
  }

 private:
  // With any that have come since, or that a clone lacks.
  absl::StatusOr<Fragments> AllFragmentsOf(Video video) const {
    video.segment.frames = std::numeric_limits<std::int64_t>::max();
    return store_.segments.fragments().Of(video);
  }

  absl::Status EraseBytes(const Video& video, const Fragments& fragments, bool is_all) {
    for (const Fragment& fragment : fragments) erasure_.counts.recorded_bytes += fragment.size;
    const std::string& host = video.recording.value().host;
    const std::string file = store_.segments.fragments().FileOf(video);
    if (!host.empty() && session_.courier)
      return session_.courier->Erase(video, is_all ? Fragments() : fragments);
    if (!host.empty() && !StampOf(file))
      erasure_.Warn(absl::StrCat(file, " is on the worker ", host, "; delete it there"));
    return EraseFromFile(file, is_all ? Fragments() : fragments);
  }

  absl::Status Edit(const Table& table, CatalogEdit& edit) {
    std::set<std::int64_t> kept;
    for (Video video : table.videos) {
      if (table.id == table_ && whole_.contains(video.source)) {
        edit.Remove(video.id);
        ++erasure_.counts.videos;
        continue;
      }
      in_use_.insert(video.segment.id);
      kept.insert(video.segment.id);
      if (!times_.contains(video.segment.id) || video.recording) continue;
      erasure_.Warn(absl::StrCat(
          table.name, " still lists ", video.source,
          ", so a query may compute its rows again; to prevent that, purge the whole video there"));
      ASSIGN_OR_RETURN(std::string rest, RestOfTranscript(video));
      if (std::exchange(video.transcript, rest) != rest) edit.Put(ToEntry(video, table.id));
    }
    // All of a video's are written anew, which keeps their order.
    for (Correction correction : table.corrections) {
      const auto cuts = times_.find(correction.segment);
      const bool is_orphan = table.id == table_ && earlier_.contains(correction.segment) &&
                             !kept.contains(correction.segment);
      if (cuts == times_.end() && !is_orphan) continue;
      const Stretches rest = is_orphan ? Stretches() : Outside(correction.times, cuts->second);
      erasure_.counts.corrections += std::exchange(correction.times, rest) != rest;
      rest.empty() ? edit.Remove(correction.id) : void(edit.Put(ToEntry(correction, table.id)));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> RestOfTranscript(const Video& video) {
    if (video.transcript.empty()) return "";
    ASSIGN_OR_RETURN(Cues cues, store_.transcripts.Read(video));
    std::erase_if(cues, [&](const Cue& cue) {
      return Touches(times_.at(video.segment.id), static_cast<double>(cue.start) / 1000,
                     static_cast<double>(cue.end) / 1000);
    });
    return store_.transcripts.Put(cues);
  }

  // How far a result on sound or on a clip reaches is not stored, so all of a video's go.
  absl::Status EraseResults() {
    const auto is_within = [&](const Eraser::Origin& origin, std::uint32_t frame, const Value&) {
      const auto timeline = timelines_.find(origin.segment);
      return origin.reads_stretches || timeline == timelines_.end() ||
             frame >= timeline->second.frames() ||
             Touches(times_.at(origin.segment), timeline->second.Time(frame),
                     timeline->second.Time(frame + 1));
    };
    ASSIGN_OR_RETURN(const std::int64_t results, erasure_.eraser.EraseResults(
                                                     [&](const Eraser::Origin& origin) {
                                                       return times_.contains(origin.segment);
                                                     },
                                                     is_within));
    erasure_.counts.results += results;
    return absl::OkStatus();
  }

  Session& session_;
  Store& store_;
  Erasure& erasure_;
  std::int64_t table_;
  std::map<std::int64_t, Stretches> times_;      // By segment.
  std::map<std::int64_t, Timeline> timelines_;   // Of those that go in part.
  std::map<std::int64_t, Fragments> fragments_;  // That recordings lose.
  std::set<std::string> whole_;                  // The sources of those that go whole.
  std::set<std::int64_t> earlier_;               // The segments that those had in older versions.
  std::set<std::int64_t> in_use_;                // The segments that some table keeps.
};

// The videos that only older versions of the table have, if the condition can tell of them.
absl::StatusOr<std::vector<Video>> FindDeleted(Session& session, const Catalog& catalog,
                                               const Table& table, const QueryNode& rows) {
  const Expr condition = rows.where.value_or(true);
  const auto term =
      BindOn(table, condition, session.VocabularyFor(catalog, FunctionCatalog::Use::kCheckTypes));
  if (!term.ok() || !IsSameForAVideo(*term)) return std::vector<Video>();
  std::set<std::string> present;
  for (const Video& video : table.videos) present.insert(video.source);
  ASSIGN_OR_RETURN(std::vector<Entry> entries,
                   session.store->catalog.Entries(CatalogStore::Age::kPast));
  std::erase_if(entries, [&](const Entry& entry) {
    return entry.kind != "video" || entry.owner != table.id || present.contains(entry.name);
  });
  entries.insert(entries.begin(), ToEntry(table));
  ASSIGN_OR_RETURN(const auto segments, session.store->segments.All());
  ASSIGN_OR_RETURN(const Catalog past, AssembleCatalog(entries, segments));
  const auto then = std::make_shared<Catalog>(catalog);
  std::vector<Video> videos = FindNamed(then->tables, table.name)->videos = past.tables[0].videos;

  std::set<std::string, std::less<>> sources;
  const Query query = Query::Videos(table.name).Where(condition).Select({"video"});
  if (videos.empty() || !CheckQuery(session, *then, query).ok()) return std::vector<Video>();
  RETURN_IF_ERROR(RunQuery(session, then, query, [&](const Batch& batch) {
                    for (std::size_t row = 0; row < batch.size; ++row)
                      sources.emplace(batch.columns[0].Text(row));
                    return absl::OkStatus();
                  }).status());
  std::erase_if(videos, [&](const Video& video) { return !sources.contains(video.source); });
  return videos;
}

absl::StatusOr<Result> PurgeRows(Session& session, const Table& table, const Query& rows) {
  ASSIGN_OR_RETURN(const Result deleted, DeleteRows(session, {rows}));
  Erasure erasure(session);
  erasure.counts.rows = deleted.Get(0, 0).As<std::int64_t>();
  return erasure.Run(
      [&]() -> absl::Status {
        // CREATE OR REPLACE leaves earlier tables of the same name.
        std::set<std::int64_t> tables = {table.id};
        ASSIGN_OR_RETURN(const std::vector<Entry> past,
                         session.store->catalog.Entries(CatalogStore::Age::kPast));
        for (const Entry& entry : past) {
          if (entry.kind == "table" && absl::EqualsIgnoreCase(entry.name, table.name))
            tables.insert(entry.id);
        }
        return erasure.ErasePast([&](const Entry& entry, const EntryContent&) {
          return entry.kind == "rows" && tables.contains(entry.owner);
        });
      },
      {.stats = deleted.stats()});
}

}  // namespace

bool Touches(const Stretches& stretches, double start, double end) {
  const auto next =
      std::ranges::upper_bound(stretches, start + kTimeSlack, {}, &Stretches::value_type::second);
  return next != stretches.end() && next->first < end - kTimeSlack;
}

absl::StatusOr<Result> PurgeStretches(Session& session, const Catalog& catalog, const Table& table,
                                      const std::map<const Video*, Stretches>& found,
                                      std::span<const Video> deleted, QueryReport report) {
  Erasure erasure(session);
  VideoPurge videos(session, erasure, table);
  for (const auto& [video, times] : found)
    RETURN_IF_ERROR(video->recording ? videos.AddRecording(*video, times)
                                     : videos.Add(*video, times));
  for (const Video& video : deleted) RETURN_IF_ERROR(videos.AddDeleted(video, catalog));
  return erasure.Run([&] { return videos.Run(); }, std::move(report));
}

absl::StatusOr<Result> Purge(Session& session, const statement::Purge& purge) {
  const QueryNode& rows = NodeOf(purge.rows);
  if (!rows.IsOneTable())
    return QueryError("to purge rows, name one table, and at most a condition on it");
  RETURN_IF_ERROR(session.CheckWritable());
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  ASSIGN_OR_RETURN(const Table* table,
                   FindTable(*catalog, {rows.from[0].table, rows.from[0].position}));
  if (!table->holds_video()) return PurgeRows(session, *table, purge.rows);

  std::map<const Video*, Stretches> found;
  ASSIGN_OR_RETURN(QueryReport report, FindStretches(session, catalog, *table, rows, found));
  ASSIGN_OR_RETURN(const std::vector<Video> deleted, FindDeleted(session, *catalog, *table, rows));
  return PurgeStretches(session, *catalog, *table, found, deleted, std::move(report));
}

}  // namespace viva
