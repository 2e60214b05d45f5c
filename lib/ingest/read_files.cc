#include "ingest/read_files.h"

#include <map>

#include "absl/container/flat_hash_set.h"
#include "engine/parallel_for.h"
#include "engine/reindex.h"
#include "files/sidecars.h"
#include "ingest/track_names.h"
#include "ingest/transcripts.h"

namespace viva {
namespace {

// A URL's name is without its query, so URLs that differ only there are numbered: a.mp4, a.mp4#2.
// A URL that has been signed anew takes the place of its video.
void NameUrls(const Table* table, const FileIdentifier& identifier, FileManager& manager,
              std::vector<IngestedFile>& files) {
  if (std::ranges::none_of(files, IsUrl, &IngestedFile::address)) return;
  absl::flat_hash_set<std::string> names;
  absl::flat_hash_set<const Video*> taken;
  absl::flat_hash_map<std::string, int> numbers;
  if (table) {
    for (const Video& video : table->videos) names.insert(video.source);
  }
  for (const IngestedFile& file : files) taken.insert(identifier.VideoAt(file.address));
  for (IngestedFile& file : files) {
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

}  // namespace

std::vector<IngestedFile> ListFiles(const std::vector<std::string>& sources, Files& all,
                                    std::vector<IngestReport::Failure>& skipped) {
  std::vector<IngestedFile> files;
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

void ReadFiles(Session& session, const Table* table, FileIdentifier& identifier,
               const IngestOptions& options, std::vector<IngestedFile>& files) {
  const auto read = [&](std::size_t i, const std::stop_token& stop) {
    IngestedFile& file = files[i];
    if (file.video.status().code() != kStopped) return true;
    file.video = Catching(kMediaError, [&]() -> absl::StatusOr<Video> {
      ASSIGN_OR_RETURN(FileIdentifier::Found found, identifier.Identify(file.address, stop));
      file.same_videos = std::move(found.same_videos);
      if (!found.video.recording) {
        ASSIGN_OR_RETURN(found.video.segment,
                         Reindex(session, found.video.segment, file.address, stop));
      }
      ASSIGN_OR_RETURN(const std::vector<Segment> others,
                       identifier.OtherTracks(file.address, found.video, stop));
      const auto read_transcript = [&](Video& video) -> absl::Status {
        const Video* before = identifier.VideoAt(file.address, video.segment.track);
        ASSIGN_OR_RETURN(video.transcript,
                         ReadTranscript(file, video, before, options.subtitle_encoding, session));
        return absl::OkStatus();
      };
      // Cues count from a video's first frame, which each camera may have at another time.
      for (const Segment& segment : others) {
        Video& track = file.other_tracks.emplace_back(found.video);
        track.segment = segment;
        RETURN_IF_ERROR(read_transcript(track));
      }
      file.warnings.clear();  // The first camera's are enough.
      RETURN_IF_ERROR(read_transcript(found.video));
      return std::move(found.video);
    });
    return file.video.status().code() != kStorageError;
  };
  ParallelFor(session, files.size(), std::ranges::any_of(files, IsUrl, &IngestedFile::address),
              read);
  NameUrls(table, identifier, session.video_source().files->manager(), files);
}

void AddOtherTracks(const Table* table, std::vector<IngestedFile>& files) {
  TrackNames names(table);
  for (IngestedFile& file : files) {
    if (file.video.ok()) file.name = names.Give(*file.video);
  }
  std::vector<IngestedFile> all;
  for (IngestedFile& file : files) {
    const std::vector<Video> others = std::exchange(file.other_tracks, {});
    all.push_back(file);
    if (!file.video.ok()) continue;
    for (const Video& other : others) {
      IngestedFile& track = all.emplace_back(file);
      track.same_videos.clear();
      track.warnings.clear();
      track.video->segment = other.segment;
      track.video->transcript = other.transcript;
      track.name = names.Give(*track.video);
    }
  }
  files = std::move(all);
}

}  // namespace viva
