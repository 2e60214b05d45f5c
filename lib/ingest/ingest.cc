#include "ingest/ingest.h"

#include <cmath>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "engine/materialize.h"
#include "engine/metadata.h"
#include "engine/parallel_for.h"
#include "engine/reindex.h"
#include "files/sidecars.h"
#include "files/url.h"
#include "ingest/file_identifier.h"
#include "ingest/start_times.h"
#include "ingest/track_names.h"
#include "ingest/uploads.h"
#include "media/indexer.h"
#include "media/player_clock.h"
#include "media/subtitles/cue_timing.h"
#include "media/subtitles/subtitle_file.h"
#include "media/subtitles/text_encoding.h"
#include "video/frame_source_segment.h"

namespace viva {
namespace {

struct File {
  std::string address;
  absl::StatusOr<Video> video = Stopped();  // Until it has been read.
  std::string name = NameOfAddress(address);
  std::vector<const Video*> same_videos;  // See FileIdentifier::Found.
  std::vector<Segment> other_tracks;      // Until AddOtherTracks makes a File of each.
  Metadata metadata;
  absl::StatusOr<std::vector<std::string>> sidecars = std::vector<std::string>();
  bool keeps_subtitles = false;       // The video keeps its old ones, as a sidecar was unreadable.
  std::vector<std::string> warnings;  // About subtitles.
  const Video* continued = nullptr;   // See ExamineUpload.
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

std::vector<File> ListAll(const std::vector<std::string>& sources, Files& all,
                          std::vector<IngestReport::Failure>& skipped) {
  std::vector<File> files;
  std::map<std::string, std::string> passed_over;
  absl::flat_hash_set<std::string> seen;
  SidecarFinder sidecars(all);
  for (const std::string& source : sources) {
    const absl::StatusOr<Listing> listing = all.List(source);
    if (!listing.ok()) {
      files.push_back({all.manager().Admit(source), listing.status()});
      continue;
    }
    sidecars.Reuse(source, *listing);
    for (const std::string& path : listing->files) {
      if (seen.insert(path).second)
        files.push_back({.address = path, .sidecars = sidecars.For(path)});
    }
    passed_over.insert(listing->skipped.begin(), listing->skipped.end());
  }
  for (const auto& [path, reason] : passed_over) {
    if (!seen.contains(path)) skipped.push_back({NameOfAddress(path), reason});
  }
  return files;
}

// Reads a subtitle file, with its cues counting from the video's first frame.
absl::StatusOr<SubtitleFile> ReadSidecar(const std::string& sidecar, const Video& video,
                                         const std::string& encoding,
                                         const VideoSource& video_source) {
  ASSIGN_OR_RETURN(const auto source, video_source.files->Open(sidecar));
  ASSIGN_OR_RETURN(SubtitleFile read, ReadSubtitleFile(*source, encoding));
  if (!read.first_frame && video.segment.has_picture() && !video.recording) {
    ASSIGN_OR_RETURN(const MappedVideo mapped, MapVideo(video, video_source));
    ASSIGN_OR_RETURN(read.first_frame, PlayerTimeOfFirstFrame(mapped.source, mapped.index));
  }
  const auto clock = [](std::int64_t milliseconds) {
    return absl::FormatDuration(absl::Milliseconds(milliseconds));
  };
  const std::int64_t first = read.cues.front().start;
  if (AlignCues(read.cues, read.first_frame.value_or(0), video.segment.duration)) return read;
  return MediaError("none of its cues lies within the video: the first is at ", clock(first),
                    ", and the video lasts ", clock(MillisecondOf(video.segment.duration)));
}

// The digest of the video's subtitles: those of its best readable sidecar, or else its own.
absl::StatusOr<std::string> ReadTranscript(File& file, const Video& video, const Video* before,
                                           const std::string& encoding, Session& session) {
  Files& files = *session.video_source().files;
  // A film's poster often has the film's name.
  if (video.segment.frames == 1) return video.segment.transcript;
  file.keeps_subtitles = !file.sidecars.ok();
  const std::vector<std::string> sidecars = file.sidecars.value_or(std::vector<std::string>());
  for (const std::string& sidecar : sidecars) files.Expect(sidecar);
  for (const std::string& sidecar : sidecars) {
    const absl::Status guessed =
        IsHttp(sidecar) ? files.Describe(sidecar).status() : absl::OkStatus();
    if (absl::IsNotFound(guessed)) continue;
    // An object store refuses a name that it does not have, so a refusal is worth no warning.
    if (guessed.code() == kMediaError) {
      file.keeps_subtitles = true;
      continue;
    }
    const absl::StatusOr<SubtitleFile> read =
        ReadSidecar(sidecar, video, encoding, session.video_source());
    if (!read.ok()) {
      file.warnings.push_back(
          absl::StrCat("cannot read the subtitles ", sidecar, ": ", read.status().message()));
      file.keeps_subtitles = true;
      continue;
    }
    ASSIGN_OR_RETURN(std::string digest, session.store().transcripts.Put(read->cues));
    if (!read->guessed_encoding.empty() && !(before && before->transcript == digest)) {
      file.warnings.push_back(absl::StrCat(sidecar, " was read as ", read->guessed_encoding,
                                           ", which is a guess. If its letters come out wrong, "
                                           "ingest it again with subtitle_encoding"));
    }
    if (!before || before->transcript.empty()) file.keeps_subtitles = false;
    return digest;
  }
  if (files.network().stop_token().stop_requested()) return Stopped();
  return video.segment.transcript;
}

void ReadAll(Session& session, FileIdentifier& identifier, const IngestOptions& options,
             std::vector<File>& files) {
  const auto read = [&](std::size_t i, const std::stop_token& stop) {
    File& file = files[i];
    if (file.video.status().code() != kStopped) return true;
    file.video = Catching(kMediaError, [&]() -> absl::StatusOr<Video> {
      ASSIGN_OR_RETURN(FileIdentifier::Found found, identifier.Identify(file.address, stop));
      file.same_videos = std::move(found.same_videos);
      if (!found.video.recording) {
        ASSIGN_OR_RETURN(found.video.segment,
                         Reindex(session, found.video.segment, file.address, stop));
      }
      ASSIGN_OR_RETURN(file.other_tracks, identifier.OtherTracks(file.address, found.video, stop));
      ASSIGN_OR_RETURN(found.video.transcript,
                       ReadTranscript(file, found.video, identifier.VideoAt(file.address),
                                      options.subtitle_encoding, session));
      return std::move(found.video);
    });
    return file.video.status().code() != kStorageError;
  };
  ParallelFor(session, files.size(), std::ranges::any_of(files, IsUrl, &File::address), read);
}

// A URL's name is without its query, so URLs that differ only there are numbered: a.mp4, a.mp4#2.
// A URL that has been signed anew takes the place of its video.
void NameUrls(const Table* table, const FileIdentifier& identifier, FileManager& manager,
              std::vector<File>& files) {
  if (std::ranges::none_of(files, IsUrl, &File::address)) return;
  absl::flat_hash_set<std::string> names;
  absl::flat_hash_set<const Video*> taken;
  absl::flat_hash_map<std::string, int> numbers;
  if (table) {
    for (const Video& video : table->videos) names.insert(video.source);
  }
  for (const File& file : files) taken.insert(identifier.VideoAt(file.address));
  for (File& file : files) {
    if (!file.video.ok() || !IsUrl(file.address)) continue;
    const Video* old = identifier.VideoAt(file.address);
    for (const Video* same : file.same_videos) {
      // Format 1 kept a query in the name. Such a video is renamed, as one that has moved is.
      if (old || !Clean(same->source).query.empty() || !taken.insert(same).second) continue;
      manager.Redirect(same->Address(), file.address);
      old = same;
    }
    if (old) std::tie(file.name, file.address) = std::pair(old->source, old->Address());
    const std::string bare = NameOfAddress(file.address);
    while (!old && !names.insert(file.name).second)
      file.name = absl::StrCat(bare, "#", ++numbers[bare] + 1);
    file.video->source = file.name;
    file.video->query_address = file.name == file.address ? "" : file.address;
  }
}

void WarnOfDamage(const File& file, IngestReport& report) {
  if (const Segment& segment = file.video->segment; !segment.damage.empty()) {
    report.warnings.push_back(
        absl::StrCat(file.name, " is damaged (", segment.damage, "); its ",
                     segment.has_picture() ? absl::StrCat(segment.frames, " readable frames")
                                           : absl::StrCat(segment.duration, " readable seconds"),
                     " are ingested"));
  }
}

// Removes the cameras that a changed file no longer has.
void RemoveLostTracks(const Table& table, const std::vector<File>& files, CatalogEdit& edit) {
  absl::flat_hash_map<std::string_view, int> tracks;  // By address.
  for (const File& file : files) {
    if (file.video.ok()) tracks.emplace(file.video->Address(), file.video->segment.tracks);
  }
  for (const Video& video : table.videos) {
    const auto now = tracks.find(video.Address());
    if (now != tracks.end() && video.segment.track >= now->second) edit.Remove(video.id);
  }
}

// Adds the further cameras of each file, as a.mp4#2 and so on. They have the first one's metadata,
// start and subtitle file.
void AddOtherTracks(const Table* table, std::vector<File>& files, IngestReport& report) {
  TrackNames names(table);
  for (File& file : files) {
    if (file.video.ok()) file.name = names.Give(*file.video);
  }
  std::vector<File> all;
  for (File& file : files) {
    const std::vector<Segment> others = std::exchange(file.other_tracks, {});
    all.push_back(file);
    for (const Segment& segment : others) {
      const Video& first = *file.video;
      File& track = all.emplace_back(file);
      track.same_videos.clear();
      track.video->segment = segment;
      if (first.transcript == first.segment.transcript)
        track.video->transcript = segment.transcript;
      track.name = names.Give(*track.video);
      if (segment.damage != first.segment.damage) WarnOfDamage(track, report);
    }
  }
  files = std::move(all);
}

// The table's videos that may have moved, since a new file has their content and theirs is gone.
absl::flat_hash_set<std::string> FindGone(const Table* table, const std::vector<File>& files,
                                          Files& all) {
  if (!table) return {};
  absl::flat_hash_set<std::int64_t> segments;
  for (const File& file : files) {
    if (file.video.ok()) segments.insert(file.video->segment.id);
  }
  absl::flat_hash_map<std::string, std::string> addresses;  // By source.
  for (const Video& video : table->videos) {
    // Nothing tells whether a URL is gone if its query is not known.
    if (!segments.contains(video.segment.id) || IsFrameSource(video.segment) ||
        all.manager().LacksQuery(video.Address()))
      continue;
    addresses[video.source] = video.Address();
    all.Expect(video.Address());
  }
  absl::flat_hash_set<std::string> gone;
  for (const auto& [source, address] : addresses) {
    if (all.IsGone(address)) gone.insert(source);
  }
  for (const File& file : files) {
    for (const Video* same : file.same_videos) {
      if (!Clean(same->source).query.empty()) gone.insert(same->source);
    }
  }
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
    const Video* old = by_source[file.name];
    Video video = *file.video;
    if (old && old->Address() != video.Address())
      return MediaError("another ingest has taken the name ", file.name,
                        " meanwhile; ingest it again");
    if (!old && file.continued) old = by_source[file.continued->source];
    if (old) {
      if (file.keeps_subtitles && old->segment.id == video.segment.id)
        video.transcript = old->transcript;
      const bool same =
          old->segment.id == file.video->segment.id && old->transcript == video.transcript;
      (same ? report.unchanged : report.added).push_back(file.name);
    } else if (const auto gone = std::ranges::find_if(
                   twins, [&](const Video* twin) { return gone_sources.contains(twin->source); });
               gone != twins.end()) {
      old = *gone;
      twins.erase(gone);
      report.moved.push_back(file.name);
    } else {
      (has_twin ? report.duplicates : report.added).push_back(file.name);
    }

    if (old) std::tie(video.id, video.metadata) = std::tie(old->id, old->metadata);
    if (old) KeepStart(*old, video);
    if (old && old->segment.id == video.segment.id) {
      video.arrival = old->arrival;
      video.samples_on_screen = old->samples_on_screen;
      video.upload = old->upload;
    }
    RETURN_IF_ERROR(schema.Apply(file.metadata, video));
    if (old && file.continued && old->segment.id == file.continued->segment.id)
      ContinueUpload(*old, video);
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
  const BindContext bind_context = session.BindContextFor(catalog);
  ASSIGN_OR_RETURN(std::vector<std::string> sql,
                   DefineIngestColumns(columns, extended, bind_context));
  if (sql != table.ingest_columns.sql)
    edit.Put(ToEntry(IngestColumns{table.ingest_columns.id, std::move(sql)}, table.id));
  return absl::OkStatus();
}

absl::Status CheckNotPurged(const File& file, const SegmentStore& segments) {
  if (!file.video.ok()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::optional<Segment> known,
                   segments.Find(file.video->segment.fingerprint));
  if (known && known->id == file.video->segment.id) return absl::OkStatus();
  return MediaError(file.name, " was purged while it was being ingested");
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

// Format 1 took previews, thumbnails and the bin for footage. This removes those videos.
void RemoveSkipped(const Table& table, CatalogEdit& edit, IngestReport& report) {
  absl::flat_hash_set<std::string_view> skipped;
  for (const IngestReport::Failure& file : report.skipped) skipped.insert(file.source);
  const auto is_skipped = [&](std::string_view path) {
    for (std::size_t end = 0; (end = path.rfind('/')) != path.npos; path = path.substr(0, end)) {
      // Format 1 passed over hidden files too, so one that the table has was named as a source.
      if (skipped.contains(path)) return !path.substr(end).starts_with("/.");
    }
    return false;
  };
  for (const Video& video : table.videos) {
    if (video.segment.reading == Segment::Reading::kCurrent || !is_skipped(video.source)) continue;
    edit.Remove(video.id);
    report.warnings.push_back(absl::StrCat(video.source,
                                           " is no footage, and has been removed from ", table.name,
                                           ". To have it there, name it as a source"));
  }
}

// `list` gives the files, and is called only once the request is known to be valid.
absl::StatusOr<IngestReport> IngestListed(Session& session, std::string_view table_name,
                                          absl::FunctionRef<std::vector<File>(IngestReport&)> list,
                                          const IngestOptions& options,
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
  std::vector<File> files = list(report);
  FileIdentifier identifier(session, *before, existing);
  ReadAll(session, identifier, options, files);
  NameUrls(existing, identifier, session.video_source().files->manager(), files);

  for (File& file : files) {
    const absl::Status& status = file.video.status();
    if (status.code() == kStorageError) return status;
    if (status.code() == kStopped) continue;
    if (!status.ok()) {
      report.failed.push_back({file.name, std::string(status.message())});
      report.warnings.push_back(absl::StrCat("cannot ingest ", file.name, ": ", status.message()));
      continue;
    }
    WarnOfDamage(file, report);
    for (const std::string& warning : file.video->segment.warnings)
      report.warnings.push_back(absl::StrCat(file.name, ": ", warning));
    report.warnings.insert(report.warnings.end(), file.warnings.begin(), file.warnings.end());
    if (were_just_recorded) {
      file.continued = ExamineUpload(*file.video, identifier.VideoAt(file.address), existing,
                                     session.video_source());
    }
    file.metadata = options.metadata;
    if (options.metadata_for) {
      ASSIGN_OR_RETURN(const Metadata own, options.metadata_for(file.name));
      file.metadata.insert(file.metadata.end(), own.begin(), own.end());
    }
  }
  AddOtherTracks(existing, files, report);
  std::vector<std::string> read;
  std::vector<Video*> videos;
  for (File& file : files) {
    if (file.video.ok()) read.push_back(file.name);
    if (file.video.ok()) videos.push_back(&*file.video);
  }
  if (read.empty()) {
    RETURN_IF_ERROR(session.monitor().Poll());
    return NothingReadable(report);
  }

  // This may wait for a server, so it is done before the change, which blocks all other writers.
  const auto gone = FindGone(existing, files, *session.video_source().files);
  RETURN_IF_ERROR(session.ChangeCatalog("ingest", [&](const Catalog& catalog, CatalogEdit& edit) {
    const Table* table = FindNamed(catalog.tables, table_name);
    RETURN_IF_ERROR(CheckTable(table, options.fps));
    for (const File& file : files) RETURN_IF_ERROR(CheckNotPurged(file, session.store().segments));
    Table created{.name = std::string(table_name), .fps = options.fps};
    if (!table) created.id = edit.Put(ToEntry(created));
    if (!table) table = &created;
    std::ranges::move(
        SettleStarts(videos, *table, gone, {session.zone(), were_just_recorded}, edit),
        std::back_inserter(report.warnings));
    RETURN_IF_ERROR(Record(*table, files, gone, session.zone(), edit, report));
    RemoveLostTracks(*table, files, edit);
    RemoveSkipped(*table, edit, report);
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
    return ListAll(sources, *session.video_source().files, report.skipped);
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
    return std::vector<File>{{source, Attach(session, source, frames)}};
  };
  return IngestListed(session, table_name, list, options);
}

}  // namespace viva
