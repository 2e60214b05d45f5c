#include "ingest/ingest.h"

#include <cmath>

#include "absl/strings/match.h"
#include "engine/materialize.h"
#include "engine/metadata.h"
#include "ingest/read_files.h"
#include "ingest/record_videos.h"
#include "ingest/start_times.h"
#include "ingest/uploads.h"
#include "media/subtitles/text_encoding.h"
#include "video/frame_source_segment.h"

namespace viva {
namespace {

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

// Reports why the file could not be read, or else what is wrong with it.
void ReportProblems(const IngestedFile& file, IngestReport& report) {
  if (const absl::Status& status = file.video.status(); !status.ok()) {
    report.failed.push_back({file.name, std::string(status.message())});
    report.warnings.push_back(absl::StrCat("cannot ingest ", file.name, ": ", status.message()));
    return;
  }
  const Segment& segment = file.video->segment;
  if (!segment.damage.empty()) {
    report.warnings.push_back(
        absl::StrCat(file.name, " is damaged (", segment.damage, "); its ",
                     segment.has_picture() ? absl::StrCat(segment.frames, " readable frames")
                                           : absl::StrCat(segment.duration, " readable seconds"),
                     " are ingested"));
  }
  for (const std::string& warning : segment.warnings)
    report.warnings.push_back(absl::StrCat(file.name, ": ", warning));
  report.warnings.insert(report.warnings.end(), file.warnings.begin(), file.warnings.end());
}

absl::Status AddMetadata(const IngestOptions& options, std::vector<IngestedFile>& files) {
  for (IngestedFile& file : files) {
    if (!file.video.ok()) continue;
    file.metadata = options.metadata;
    if (!options.metadata_for) continue;
    ASSIGN_OR_RETURN(const Metadata own, options.metadata_for(file.name));
    file.metadata.insert(file.metadata.end(), own.begin(), own.end());
  }
  return absl::OkStatus();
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

// `list` gives the files, and is called only once the request is known to be valid.
absl::StatusOr<IngestReport> IngestListed(
    Session& session, std::string_view table_name,
    absl::FunctionRef<std::vector<IngestedFile>(IngestReport&)> list, const IngestOptions& options,
    bool were_just_recorded = false) {
  RETURN_IF_ERROR(CheckName("table", table_name));
  if (const std::string& encoding = options.subtitle_encoding;
      !encoding.empty() && !IsEncoding(encoding))
    return QueryError(
        "subtitle_encoding must be one that iconv knows, such as \"windows-1252\", not \"",
        encoding, "\"");
  RETURN_IF_ERROR(session.CheckWritable());
  ASSIGN_OR_RETURN(const auto before, session.catalog());
  const Table* const existing = FindNamed(before->tables, table_name);
  RETURN_IF_ERROR(CheckTable(existing, options.fps));
  IngestReport report;
  std::vector<IngestedFile> files = list(report);
  FileIdentifier identifier(session, *before, existing);
  ReadFiles(session, existing, identifier, options, files);
  for (const IngestedFile& file : files) {
    if (file.video.status().code() == kStorageError) return file.video.status();
  }
  RETURN_IF_ERROR(AddMetadata(options, files));
  AddOtherTracks(existing, files);

  std::vector<std::string> read;
  std::vector<Video*> videos;
  StartOptions start_options{session.zone(), were_just_recorded};
  for (IngestedFile& file : files) {
    if (file.video.status().code() != kStopped) ReportProblems(file, report);
    if (!file.video.ok()) continue;
    read.push_back(file.name);
    videos.push_back(&*file.video);
    for (const auto& [name, value] : file.metadata) {
      if (absl::EqualsIgnoreCase(name, kRecordedAt) && !value.is_null())
        start_options.dated.insert(file.name);
    }
    if (!were_just_recorded) continue;
    const Video* at_path = identifier.VideoAt(file.address, file.video->segment.track);
    file.continued = ExamineUpload(*file.video, at_path, existing, session.video_source());
  }
  if (read.empty()) {
    RETURN_IF_ERROR(session.monitor().Poll());
    return NothingReadable(report);
  }

  const auto gone = FindGone(existing, files, *session.video_source().files);
  RETURN_IF_ERROR(session.ChangeCatalog("ingest", [&](const Catalog& catalog, CatalogEdit& edit) {
    const Table* table = FindNamed(catalog.tables, table_name);
    RETURN_IF_ERROR(CheckTable(table, options.fps));
    Table created{.name = std::string(table_name), .fps = options.fps};
    if (!table) created.id = edit.Put(ToEntry(created));
    if (!table) table = &created;
    std::ranges::move(SettleStarts(videos, *table, gone, start_options, edit),
                      std::back_inserter(report.warnings));
    RETURN_IF_ERROR(RecordVideos(session, *table, files, gone, edit, report));
    if (!options.materialize) return absl::OkStatus();
    return RecordIngestColumns(session, catalog, *table, files, *options.materialize, edit);
  }));
  for (const std::string& warning : report.warnings) session.Log(LogLevel::kWarning, warning);
  RETURN_IF_ERROR(session.monitor().Poll());

  const absl::StatusOr<Result> materialized =
      MaterializeIngested(session, {std::string(table_name)}, read);
  RETURN_IF_ERROR(
      Prefixed(materialized.status(), "the videos are ingested, but not all is materialised: "));
  report.stats = materialized->stats();
  report.stats.bytes_fetched += session.video_source().files->network().TakeBytesFetched();
  std::ranges::copy(materialized->warnings(), std::back_inserter(report.warnings));
  return report;
}

absl::StatusOr<Video> Attach(Session& session, const std::string& source,
                             std::shared_ptr<const FrameSource> frames) {
  ASSIGN_OR_RETURN(IndexedSegment indexed,
                   Catching(kMediaError, [&] { return IndexFrameSource(*frames); }));
  RETURN_IF_ERROR(session.store().segments.Put(indexed.segment, indexed.index));
  session.video_source().files->manager().Attach(indexed.segment.fingerprint, std::move(frames));
  return Video{.source = source, .segment = indexed.segment};
}

}  // namespace

absl::StatusOr<IngestReport> IngestFiles(Session& session, std::string_view table_name,
                                         const std::vector<std::string>& sources,
                                         const IngestOptions& options, bool were_just_recorded) {
  const auto list = [&](IngestReport& report) {
    return ListFiles(sources, *session.video_source().files, report.skipped);
  };
  return IngestListed(session, table_name, list, options, were_just_recorded);
}

absl::Status PrepareTable(Session& session, std::string_view table_name,
                          const IngestOptions& options) {
  RETURN_IF_ERROR(CheckName("table", table_name));
  return session.ChangeCatalog("create stream", [&](const Catalog& catalog, CatalogEdit& edit) {
    const Table* table = FindNamed(catalog.tables, table_name);
    RETURN_IF_ERROR(CheckTable(table, options.fps));
    Table created{.name = std::string(table_name), .fps = options.fps};
    if (!table) created.id = edit.Put(ToEntry(created));
    MetadataSchema schema(table ? *table : created, session.zone());
    Video any{.source = "the stream"};
    RETURN_IF_ERROR(schema.Apply(options.metadata, any));
    schema.Save(edit);
    return absl::OkStatus();
  });
}

absl::StatusOr<IngestReport> IngestFrames(Session& session, std::string_view table_name,
                                          std::string_view name,
                                          const std::shared_ptr<const FrameSource>& frames,
                                          const IngestOptions& options) {
  RETURN_IF_ERROR(CheckName("video", name));
  if (!frames) return QueryError("the FrameSource is null");
  const std::string source = absl::StrCat("frames:", name);
  if (IsUrl(source)) return QueryError("the name of a FrameSource cannot begin with //");
  const auto list = [&](IngestReport&) {
    return std::vector<IngestedFile>{{source, Attach(session, source, frames)}};
  };
  return IngestListed(session, table_name, list, options);
}

}  // namespace viva
