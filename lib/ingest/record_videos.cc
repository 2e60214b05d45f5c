#include "ingest/record_videos.h"

#include "engine/materialize.h"
#include "engine/metadata.h"
#include "ingest/start_times.h"
#include "ingest/uploads.h"
#include "video/frame_source_segment.h"

namespace viva {
namespace {

absl::Status CheckNotPurged(const IngestedFile& file, const SegmentStore& segments) {
  ASSIGN_OR_RETURN(const std::optional<Segment> known,
                   segments.Find(file.video->segment.fingerprint));
  if (known && known->id == file.video->segment.id) return absl::OkStatus();
  return MediaError(file.name, " was purged while it was being ingested");
}

// Removes the cameras that a changed file no longer has.
void RemoveLostTracks(const Table& table, const std::vector<IngestedFile>& files,
                      CatalogEdit& edit) {
  absl::flat_hash_map<std::string_view, int> tracks;  // By address.
  for (const IngestedFile& file : files) {
    if (file.video.ok()) tracks.emplace(file.video->Address(), file.video->segment.tracks);
  }
  for (const Video& video : table.videos) {
    const auto now = tracks.find(video.Address());
    if (now != tracks.end() && video.segment.track >= now->second) edit.Remove(video.id);
  }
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

}  // namespace

absl::flat_hash_set<std::string> FindGone(const Table* table,
                                          const std::vector<IngestedFile>& files, Files& all) {
  if (!table) return {};
  absl::flat_hash_set<std::int64_t> segments;
  for (const IngestedFile& file : files) {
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
  for (const IngestedFile& file : files) {
    for (const Video* same : file.same_videos) {
      if (!Clean(same->source).query.empty()) gone.insert(same->source);
    }
  }
  return gone;
}

absl::Status RecordVideos(Session& session, const Table& table,
                          const std::vector<IngestedFile>& files,
                          const absl::flat_hash_set<std::string>& gone_sources, CatalogEdit& edit,
                          IngestReport& report) {
  absl::flat_hash_map<std::string_view, const Video*> by_source;
  absl::flat_hash_map<std::int64_t, std::vector<const Video*>> by_segment;
  for (const Video& video : table.videos) {
    by_source[video.source] = &video;
    by_segment[video.segment.id].push_back(&video);
  }
  MetadataSchema schema(table, session.zone());
  for (const IngestedFile& file : files) {
    if (!file.video.ok()) continue;
    RETURN_IF_ERROR(CheckNotPurged(file, session.store().segments));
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
  RemoveLostTracks(table, files, edit);
  RemoveSkipped(table, edit, report);
  return absl::OkStatus();
}

absl::Status RecordIngestColumns(Session& session, const Catalog& catalog, const Table& table,
                                 const std::vector<IngestedFile>& files,
                                 const std::vector<Item>& columns, CatalogEdit& edit) {
  Table extended{.name = table.name, .metadata = table.metadata, .columns = table.columns};
  for (const IngestedFile& file : files) {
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

}  // namespace viva
