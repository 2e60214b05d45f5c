#include "database/ingest.h"

#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "database/chores.h"
#include "database/materialize.h"
#include "database/metadata.h"
#include "exec/own_frames.h"
#include "exec/shift.h"
#include "files/sidecars.h"
#include "files/url.h"
#include "media/indexer.h"
#include "media/subtitle_file.h"
#include "media/text_encoding.h"

namespace viva {
namespace {

struct File {
  std::string path;
  absl::StatusOr<Video> video = Stopped();  // Until it has been read.
  Metadata metadata;
  std::vector<std::string> sidecars;
  std::vector<std::string> warnings;  // About those.
};

absl::Status CheckTable(const Table* table, std::optional<double> fps) {
  if (table && !table->holds_video())
    return QueryError(table->name, " is an ordinary table, and takes no videos");
  if (fps && !(*fps > 0 && std::isfinite(*fps)))
    return QueryError("fps must be a positive number, not ", *fps);
  if (!table || !fps || table->fps == fps) return absl::OkStatus();
  return QueryError(
      table->name, " has ",
      table->fps ? absl::StrCat("fps=", *table->fps) : "a row for every frame",
      ", which cannot change. Ingest into another table; tables share their cached results");
}

std::vector<File> ListAll(const std::vector<std::string>& sources, Files& all) {
  std::vector<File> files;
  absl::flat_hash_set<std::string> seen;
  SidecarFinder sidecars(all);
  for (const std::string& source : sources) {
    const absl::StatusOr<std::vector<std::string>> paths = all.List(source);
    if (!paths.ok()) files.push_back({all.manager().Admit(source), paths.status()});
    for (const std::string& path : paths.value_or(std::vector<std::string>())) {
      if (seen.insert(path).second) files.push_back({.path = path, .sidecars = sidecars.For(path)});
    }
  }
  return files;
}

// Reads as little as it can: nothing of an untouched file, and only the fingerprint of known
// content.
absl::StatusOr<Video> ReadVideo(const std::string& path, const Video* before, Session& session,
                                const std::stop_token& stop) {
  Files& files = *session.archive.files;
  Store& store = *session.store;
  if (before && before->recording) return *before;
  if (before && files.StampOf(path) == before->stamp)
    return Video{0, path, before->stamp, before->segment};
  const auto examine = [&](Order::Kind kind) {
    return session.courier ? session.courier->Examine(kind, path)
                           : Examine(kind, path, files, stop);
  };
  ASSIGN_OR_RETURN(Delivery read, examine(Order::Kind::kFingerprint));
  ASSIGN_OR_RETURN(const std::optional<Segment> known,
                   store.segments.Find(read.indexed.segment.fingerprint));
  if (known) return Video{0, path, read.stamp, *known};
  const FileStamp stamp = read.stamp;
  const std::string fingerprint = read.indexed.segment.fingerprint;
  ASSIGN_OR_RETURN(read, examine(Order::Kind::kIndex));
  if (read.stamp != stamp) return MediaError("it changed while it was being read");
  auto& [segment, index, subtitles] = read.indexed;
  segment.fingerprint = fingerprint;
  ASSIGN_OR_RETURN(segment.transcript, store.transcripts.Put(subtitles));
  RETURN_IF_ERROR(store.segments.Put(segment, index));
  return Video{0, path, stamp, segment};
}

// The digest of the video's subtitles: those of its best readable sidecar, or else its own.
absl::StatusOr<std::string> ReadTranscript(File& file, const Video& video, const Video* before,
                                           const std::string& encoding, Session& session) {
  Files& files = *session.archive.files;
  // A film's poster often has the film's name.
  if (video.segment.frames == 1) return video.segment.transcript;
  for (const std::string& sidecar : file.sidecars) files.Expect(sidecar);
  std::erase_if(file.sidecars,
                [&](const std::string& guess) { return IsHttp(guess) && !files.StampOf(guess); });
  for (const std::string& sidecar : file.sidecars) {
    const auto source = files.Open(sidecar);
    const absl::StatusOr<SubtitleFile> read =
        source.ok() ? ReadSubtitleFile(**source, encoding) : source.status();
    if (!read.ok()) {
      file.warnings.push_back(
          absl::StrCat("cannot read the subtitles ", sidecar, ": ", read.status().message()));
      continue;
    }
    ASSIGN_OR_RETURN(std::string digest, session.store->transcripts.Put(read->cues));
    if (!read->guessed_encoding.empty() && !(before && before->transcript == digest)) {
      file.warnings.push_back(absl::StrCat(sidecar, " was read as ", read->guessed_encoding,
                                           ", which is a guess. If its letters come out wrong, "
                                           "ingest it again with subtitle_encoding"));
    }
    return digest;
  }
  if (files.network().stop_token().stop_requested()) return Stopped();
  // A sidecar that has gone bad does not take away what was read from it.
  const bool keeps_old = !file.sidecars.empty() && before && before->segment.id == video.segment.id;
  return keeps_old ? before->transcript : video.segment.transcript;
}

void ReadAll(Session& session, const Table* table, const IngestOptions& options,
             std::vector<File>& files) {
  absl::flat_hash_map<std::string_view, const Video*> before;
  for (const Video& video : table ? std::span(table->videos) : std::span<const Video>())
    before[video.source] = &video;
  const auto read = [&](std::size_t i, const std::stop_token& stop) {
    File& file = files[i];
    if (file.video.status().code() != kStopped) return true;
    const Video* old = before.contains(file.path) ? before.at(file.path) : nullptr;
    file.video = Catching(kMediaError, [&]() -> absl::StatusOr<Video> {
      ASSIGN_OR_RETURN(Video video, ReadVideo(file.path, old, session, stop));
      ASSIGN_OR_RETURN(video.transcript,
                       ReadTranscript(file, video, old, options.subtitle_encoding, session));
      return video;
    });
    return file.video.status().code() != kStorageError;
  };
  DoChores(session, files.size(), std::ranges::any_of(files, IsUrl, &File::path), read);
}

// The table's videos that may have moved, since a new file has their content and theirs is gone.
absl::flat_hash_set<std::string> FindGone(const Table* table, const std::vector<File>& files,
                                          Files& all) {
  absl::flat_hash_set<std::int64_t> segments;
  for (const File& file : files) {
    if (file.video.ok()) segments.insert(file.video->segment.id);
  }
  absl::flat_hash_set<std::string> gone;
  for (const Video& video : table ? std::span(table->videos) : std::span<const Video>()) {
    if (!segments.contains(video.segment.id) || IsOwnFrames(video.segment)) continue;
    gone.insert(video.source);
    all.Expect(video.source);
  }
  absl::erase_if(gone, [&](const std::string& source) { return !all.IsGone(source); });
  return gone;
}

// Brings the table in line with the files that were read, and reports what became of each.
absl::Status Record(const Table& table, const std::vector<File>& files,
                    const absl::flat_hash_set<std::string>& gone_sources, absl::TimeZone zone,
                    CatalogEdit& edit, IngestReport& report) {
  absl::flat_hash_map<std::string_view, const Video*> by_source;
  absl::flat_hash_map<std::int64_t, std::vector<const Video*>> by_segment;
  for (const Video& video : table.videos) {
    by_source[video.source] = &video;
    by_segment[video.segment.id].push_back(&video);
  }
  MetadataSchema schema(table, zone);
  for (const File& file : files) {
    if (!file.video.ok()) continue;
    const bool has_twin = by_segment.contains(file.video->segment.id);
    std::vector<const Video*>& twins = by_segment[file.video->segment.id];
    const Video* old = by_source[file.path];
    if (old) {
      const bool same =
          old->segment.id == file.video->segment.id && old->transcript == file.video->transcript;
      (same ? report.unchanged : report.added).push_back(file.path);
    } else if (const auto gone = std::ranges::find_if(
                   twins, [&](const Video* twin) { return gone_sources.contains(twin->source); });
               gone != twins.end()) {
      old = *gone;
      twins.erase(gone);
      report.moved.push_back(file.path);
    } else {
      (has_twin ? report.duplicates : report.added).push_back(file.path);
    }

    Video video = *file.video;
    if (old) std::tie(video.id, video.metadata) = std::tie(old->id, old->metadata);
    if (old && old->segment.id == video.segment.id) video.arrival = old->arrival;
    RETURN_IF_ERROR(schema.Apply(file.metadata, video));
    const Entry entry = ToEntry(video, table.id);
    if (!old || old->source != video.source || ToEntry(*old, table.id).body != entry.body)
      edit.Put(entry);
  }
  schema.Save(edit);
  return absl::OkStatus();
}

absl::Status RecordIngestColumns(Session& session, const Catalog& catalog, const Table& table,
                                 const std::vector<File>& files, const std::vector<Item>& columns,
                                 CatalogEdit& edit) {
  Table extended{.name = table.name, .metadata = table.metadata, .columns = table.columns};
  for (const File& file : files) {
    for (const auto& [name, value] : file.metadata) {
      if (!value.is_null() && !FindNamed(extended.metadata, name))
        extended.metadata.push_back({0, name, TypeOf(value).value_or(Type())});
    }
  }
  const Vocabulary vocabulary = session.VocabularyFor(catalog, FunctionCatalog::Use::kCheckTypes);
  ASSIGN_OR_RETURN(std::vector<std::string> sql,
                   DefineIngestColumns(columns, extended, vocabulary));
  if (sql != table.ingest_columns.sql)
    edit.Put(ToEntry(IngestColumns{table.ingest_columns.id, std::move(sql)}, table.id));
  return absl::OkStatus();
}

absl::Status CheckNotPurged(const File& file, const SegmentStore& segments) {
  if (!file.video.ok()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::optional<Segment> known,
                   segments.Find(file.video->segment.fingerprint));
  if (known && known->id == file.video->segment.id) return absl::OkStatus();
  return MediaError(file.path, " was purged while it was being ingested");
}

absl::Status NothingReadable(const IngestReport& report) {
  constexpr std::size_t kMostShown = 10;
  std::string message = "nothing could be ingested";
  if (report.failed.empty()) message += ": no source was given";
  for (const std::string& warning :
       std::span(report.warnings).first(std::min(kMostShown, report.warnings.size()))) {
    absl::StrAppend(&message, "\n", warning);
  }
  if (report.failed.size() > kMostShown)
    absl::StrAppend(&message, "\nand ", report.failed.size() - kMostShown, " more");
  return MediaError(message);
}

// `list` is called once the request is known to be sound.
absl::StatusOr<IngestReport> IngestListed(Session& session, std::string_view table_name,
                                          absl::FunctionRef<std::vector<File>()> list,
                                          const IngestOptions& options,
                                          bool were_just_recorded = false) {
  RETURN_IF_ERROR(CheckName("table", table_name));
  if (const std::string& encoding = options.subtitle_encoding;
      !encoding.empty() && !IsEncoding(encoding))
    return QueryError(
        "subtitle_encoding must be one that iconv knows, such as \"windows-1252\", not \"",
        encoding, "\"");
  RETURN_IF_ERROR(session.CheckWritable());
  ASSIGN_OR_RETURN(const auto before, session.store->catalog.Newest());
  RETURN_IF_ERROR(CheckTable(FindNamed(before->tables, table_name), options.fps));
  std::vector<File> files = list();
  ReadAll(session, FindNamed(before->tables, table_name), options, files);

  IngestReport report;
  for (File& file : files) {
    const absl::Status& status = file.video.status();
    if (status.code() == kStorageError) return status;
    if (status.code() == kStopped) continue;
    if (!status.ok()) {
      report.failed.push_back({file.path, std::string(status.message())});
      report.warnings.push_back(absl::StrCat("cannot ingest ", file.path, ": ", status.message()));
      continue;
    }
    if (const Segment& segment = file.video->segment; !segment.damage.empty()) {
      report.warnings.push_back(absl::StrCat(file.path, " is damaged (", segment.damage, "); its ",
                                             segment.frames, " readable frames are ingested"));
    }
    report.warnings.insert(report.warnings.end(), file.warnings.begin(), file.warnings.end());
    file.metadata = options.metadata;
    if (were_just_recorded && !file.video->Start()) {
      file.metadata.emplace(file.metadata.begin(), kRecordedAt,
                            absl::FromUnixNanos(file.video->stamp.modified) -
                                absl::Seconds(file.video->segment.duration));
    }
    if (options.metadata_for) {
      ASSIGN_OR_RETURN(const Metadata own, options.metadata_for(file.path));
      file.metadata.insert(file.metadata.end(), own.begin(), own.end());
    }
  }
  if (std::ranges::none_of(files, [](const File& file) { return file.video.ok(); })) {
    RETURN_IF_ERROR(session.monitor.Poll());
    return NothingReadable(report);
  }

  // Not within the change, which would hold up all writers for a server.
  const absl::flat_hash_set<std::string> gone =
      FindGone(FindNamed(before->tables, table_name), files, *session.archive.files);
  RETURN_IF_ERROR(
      session.store->catalog.Change("ingest", [&](const Catalog& catalog, CatalogEdit& edit) {
        const Table* table = FindNamed(catalog.tables, table_name);
        RETURN_IF_ERROR(CheckTable(table, options.fps));
        for (const File& file : files)
          RETURN_IF_ERROR(CheckNotPurged(file, session.store->segments));
        Table created{.name = std::string(table_name), .fps = options.fps};
        if (!table) created.id = edit.Put(ToEntry(created));
        if (!table) table = &created;
        RETURN_IF_ERROR(Record(*table, files, gone, session.zone, edit, report));
        if (!options.materialize) return absl::OkStatus();
        return RecordIngestColumns(session, catalog, *table, files, *options.materialize, edit);
      }));
  for (const std::string& warning : report.warnings) session.Log(LogLevel::kWarning, warning);
  RETURN_IF_ERROR(session.monitor.Poll());

  std::vector<std::string> read;
  for (const File& file : files) {
    if (file.video.ok()) read.push_back(file.path);
  }
  const absl::StatusOr<Result> materialized =
      MaterializeIngested(session, {std::string(table_name)}, read);
  RETURN_IF_ERROR(
      Prefixed(materialized.status(), "the videos are ingested, but not all is materialised: "));
  report.stats = materialized->stats();
  report.stats.bytes_fetched += session.archive.files->network().TakeBytesFetched();
  std::ranges::copy(materialized->warnings(), std::back_inserter(report.warnings));
  return report;
}

absl::StatusOr<Video> Attach(Session& session, const std::string& source,
                             std::shared_ptr<const FrameSource> frames) {
  ASSIGN_OR_RETURN(IndexedSegment indexed,
                   Catching(kMediaError, [&] { return IndexOwnFrames(*frames); }));
  RETURN_IF_ERROR(session.store->segments.Put(indexed.segment, indexed.index));
  session.archive.files->manager().Attach(indexed.segment.fingerprint, std::move(frames));
  return Video{.source = source, .segment = indexed.segment};
}

}  // namespace

absl::StatusOr<IngestReport> Ingest(Session& session, std::string_view table_name,
                                    const std::vector<std::string>& sources,
                                    const IngestOptions& options) {
  return IngestListed(
      session, table_name, [&] { return ListAll(sources, *session.archive.files); }, options);
}

absl::StatusOr<IngestReport> IngestArrivals(Session& session, std::string_view table_name,
                                            const std::vector<std::string>& files,
                                            const IngestOptions& options) {
  return IngestListed(
      session, table_name, [&] { return ListAll(files, *session.archive.files); }, options, true);
}

absl::Status PrepareTable(Session& session, std::string_view table_name,
                          const IngestOptions& options) {
  RETURN_IF_ERROR(CheckName("table", table_name));
  return session.store->catalog.Change(
      "create stream", [&](const Catalog& catalog, CatalogEdit& edit) {
        const Table* table = FindNamed(catalog.tables, table_name);
        RETURN_IF_ERROR(CheckTable(table, options.fps));
        Table created{.name = std::string(table_name), .fps = options.fps};
        if (!table) created.id = edit.Put(ToEntry(created));
        MetadataSchema schema(table ? *table : created, session.zone);
        Video any{.source = "the stream"};
        RETURN_IF_ERROR(schema.Apply(options.metadata, any));
        schema.Save(edit);
        return absl::OkStatus();
      });
}

absl::StatusOr<IngestReport> Ingest(Session& session, std::string_view table_name,
                                    std::string_view name,
                                    const std::shared_ptr<const FrameSource>& frames,
                                    const IngestOptions& options) {
  RETURN_IF_ERROR(CheckName("video", name));
  if (!frames) return QueryError("the FrameSource is null");
  const std::string source = absl::StrCat("frames:", name);
  if (IsUrl(source)) return QueryError("the name of a FrameSource cannot begin with //");
  return IngestListed(
      session, table_name,
      [&] { return std::vector<File>{{source, Attach(session, source, frames)}}; }, options);
}

}  // namespace viva
