#include "ingest/file_identifier.h"

#include <algorithm>
#include <set>

#include "cluster/worker_session.h"
#include "files/content_hash.h"
#include "files/url.h"

namespace viva {

struct FileIdentifier::File {
  bool is_small() const { return stamp.size <= kHashWholeUpTo; }

  const std::string& address;
  const std::stop_token& stop;
  FileStamp stamp{};
  std::string sample{};
  std::string validator{};
  std::vector<const Video*> signed_anew{};
};

FileIdentifier::FileIdentifier(Session& session, const Catalog& catalog, const Table* table)
    : session_(session), segments_(session.store().segments), catalog_(catalog) {
  if (!table) return;
  for (const Video& video : table->videos)
    by_name_.emplace(Clean(NameOfAddress(video.Address())).name, &video);
}

const Video* FileIdentifier::VideoAt(const std::string& address, int track) const {
  for (auto [video, end] = by_name_.equal_range(NameOfAddress(address)); video != end; ++video) {
    if (video->second->Address() == address && video->second->segment.track == track)
      return video->second;
  }
  return nullptr;
}

absl::StatusOr<FileIdentifier::Found> FileIdentifier::Identify(const std::string& address,
                                                               const std::stop_token& stop) {
  const Video* before = VideoAt(address);
  if (before && before->recording) return Found{*before};
  const auto found = [&](FileStamp stamp, Segment segment) {
    Video video{.source = NameOfAddress(address), .stamp = stamp, .segment = std::move(segment)};
    if (video.source != address) video.query_address = address;
    return Found{std::move(video)};
  };
  const std::optional<FileStamp> stamp = session_.video_source().files->StampOf(address);
  if (before && stamp == before->stamp) return found(before->stamp, before->segment);
  if (stamp && !IsUrl(address)) {
    ASSIGN_OR_RETURN(const std::optional<Segment> seen,
                     segments_.FindByStamp(KeyOfStamp(address, *stamp)));
    if (seen && !seen->digest.empty()) return found(*stamp, *seen);
  }

  File file{address, stop};
  ASSIGN_OR_RETURN(WorkerResponse sampled, Read(WorkerRequest::Kind::kSample, file));
  file.stamp = sampled.stamp;
  file.sample = std::move(sampled.indexed.segment.sample);
  file.validator = std::move(sampled.validator);
  for (auto [video, end] = by_name_.equal_range(NameOfAddress(address)); !before && video != end;
       ++video) {
    if (IsSignedAnew(*video->second, file)) file.signed_anew.push_back(video->second);
  }
  ASSIGN_OR_RETURN(const Segment segment, SegmentOf(file));
  if (!file.is_small())
    RETURN_IF_ERROR(segments_.NoteStamp(KeyOfStamp(address, file.stamp), segment.id));
  std::erase_if(file.signed_anew,
                [&](const Video* video) { return video->segment.id != segment.id; });
  Found result = found(file.stamp, segment);
  result.same_videos = std::move(file.signed_anew);
  return result;
}

absl::StatusOr<WorkerResponse> FileIdentifier::Read(WorkerRequest::Kind kind, const File& file) {
  ASSIGN_OR_RETURN(WorkerResponse read,
                   session_.cluster()
                       ? session_.cluster()->Examine(kind, file.address)
                       : Examine(kind, file.address, *session_.video_source().files, file.stop));
  // Workers may have the file under other inodes.
  if (kind != WorkerRequest::Kind::kSample &&
      (read.stamp.size != file.stamp.size || read.stamp.modified != file.stamp.modified))
    return MediaError("it changed while it was being read");
  return read;
}

// Two URLs that both work are two videos, unless the server gives them one ETag.
bool FileIdentifier::IsSignedAnew(const Video& video, const File& file) const {
  if (video.segment.track != 0 || video.segment.sample != file.sample) return false;
  const std::shared_ptr<FileManager>& manager = session_.video_source().files->network().manager();
  const bool has_etag = file.validator.starts_with('"');
  const bool is_format_1_name =
      Clean(video.source).name != video.source && video.query_address.empty();
  if ((has_etag && video.stamp == file.stamp) || manager->LacksQuery(video.Address())) return true;
  if (is_format_1_name)
    return Clean(video.source).query == Clean(manager->WithCredentials(file.address)).query;
  // The statement's own files must not remember this failure.
  const auto check = [&] { return session_.video_source().files->network().CheckStop(); };
  return !std::make_shared<Files>(manager, check)->StampOf(video.Address());
}

absl::StatusOr<Segment> FileIdentifier::SegmentOf(const File& file) {
  if (file.is_small()) {
    ASSIGN_OR_RETURN(const std::optional<Segment> known, segments_.Find(file.sample));
    return known ? *known : Index(file, file.sample);
  }
  if (IsUrl(file.address)) {
    for (const Video* video : file.signed_anew) {
      if (video->stamp == file.stamp && !file.validator.empty()) return video->segment;
    }
    ASSIGN_OR_RETURN(std::optional<Segment> known,
                     segments_.FindByStamp(KeyOfStamp(file.address, file.stamp)));
    if (!known || known->sample != file.sample) {
      ASSIGN_OR_RETURN(
          known, segments_.Find(RemoteFingerprint(file.address, file.sample, file.validator)));
    }
    return known ? *known : Index(file, "");
  }
  // Content that may be known is only hashed. Any other is hashed while it is indexed.
  ASSIGN_OR_RETURN(const std::vector<Segment> alike, segments_.WithSample(file.sample));
  if (alike.empty()) return Index(file, "");
  ASSIGN_OR_RETURN(const WorkerResponse hashed, Read(WorkerRequest::Kind::kDigest, file));
  const std::string& digest = hashed.indexed.segment.digest;
  ASSIGN_OR_RETURN(const std::optional<Segment> known, WithDigest(file, digest));
  return known ? *known : Index(file, digest);
}

absl::StatusOr<Segment> FileIdentifier::Index(const File& file, const std::string& digest) {
  ASSIGN_OR_RETURN(WorkerResponse read, Read(WorkerRequest::Kind::kIndex, file));
  auto& [segment, index, subtitles] = read.indexed;
  if (digest.empty() && !segment.digest.empty()) {
    ASSIGN_OR_RETURN(const std::optional<Segment> known, WithDigest(file, segment.digest));
    if (known) return *known;
  }
  segment.sample = file.sample;
  if (segment.digest.empty()) segment.digest = digest;
  segment.fingerprint = segment.digest.empty()
                            ? RemoteFingerprint(file.address, file.sample, file.validator)
                            : segment.digest;
  ASSIGN_OR_RETURN(segment.transcript, session_.store().transcripts.Put(subtitles));
  RETURN_IF_ERROR(segments_.Put(segment, index));
  RETURN_IF_ERROR(StoreOtherTracks(segment, read.other_tracks));
  return segment;
}

absl::Status FileIdentifier::StoreOtherTracks(const Segment& first,
                                              std::vector<IndexedSegment>& others) {
  for (auto& [segment, index, subtitles] : others) {
    segment.fingerprint = KeyOfTrack(first.fingerprint, segment.track);
    segment.sample = first.sample;
    segment.digest = first.digest;
    ASSIGN_OR_RETURN(segment.transcript, session_.store().transcripts.Put(subtitles));
    RETURN_IF_ERROR(segments_.Put(segment, index));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Segment>> FileIdentifier::OtherTracks(const std::string& address,
                                                                 const Video& first,
                                                                 const std::stop_token& stop) {
  std::vector<Segment> others;
  bool has_read = false;
  for (int track = 1; track < first.segment.tracks; ++track) {
    const std::string fingerprint = KeyOfTrack(first.segment.fingerprint, track);
    ASSIGN_OR_RETURN(std::optional<Segment> known, segments_.Find(fingerprint));
    if (!known && !std::exchange(has_read, true)) {  // It has been purged, or was never indexed.
      ASSIGN_OR_RETURN(WorkerResponse read,
                       Read(WorkerRequest::Kind::kIndex, {address, stop, first.stamp}));
      RETURN_IF_ERROR(StoreOtherTracks(first.segment, read.other_tracks));
      ASSIGN_OR_RETURN(known, segments_.Find(fingerprint));
    }
    if (known) others.push_back(*std::move(known));
  }
  return others;
}

absl::StatusOr<std::optional<Segment>> FileIdentifier::WithDigest(const File& file,
                                                                  const std::string& digest) {
  const MutexLock lock(digest_mutex_);
  ASSIGN_OR_RETURN(const std::optional<Segment> sampled, segments_.Find(file.sample));
  if (sampled && sampled->sampled_until && !IsUrl(file.address))
    RETURN_IF_ERROR(GiveDigest(*sampled, file, digest));
  ASSIGN_OR_RETURN(const std::vector<Segment> alike, segments_.WithSample(file.sample));
  const auto known = std::ranges::find_if(
      alike, [&](const Segment& one) { return one.digest == digest && one.track == 0; });
  return known == alike.end() ? std::nullopt : std::optional(*known);
}

// A segment of format 1 takes the digest of the files that the tables list for it. If those differ,
// its results may be of any of them, and it takes none.
absl::Status FileIdentifier::GiveDigest(const Segment& sampled, const File& file,
                                        const std::string& digest) {
  const auto is_vouched_for = [&](const FileStamp& stamp) {
    return stamp.size == file.stamp.size &&
           absl::FromUnixNanos(stamp.modified) < sampled.sampled_until;
  };
  std::set<std::string> sources;
  for (const Table& table : catalog_.tables) {
    for (const Video& video : table.videos) {
      if (video.segment.id == sampled.id) sources.insert(video.source);
    }
  }
  std::set<std::string> digests;
  for (const std::string& source : sources) {
    const std::optional<FileStamp> stamp = StampOf(source);
    if (!stamp || !is_vouched_for(*stamp)) continue;
    if (source == file.address) {
      digests.insert(digest);
      continue;
    }
    ASSIGN_OR_RETURN(const WorkerResponse hashed,
                     Read(WorkerRequest::Kind::kDigest, {source, file.stop, *stamp}));
    digests.insert(hashed.indexed.segment.digest);
  }
  // If none of the listed files is left, this file is one of them that has been moved.
  if (digests.empty() && (is_vouched_for(file.stamp) || !sources.contains(file.address)))
    digests = {digest};
  if (digests.empty()) return absl::OkStatus();
  return segments_.SetDigest(sampled.id, digests.size() == 1 ? *digests.begin() : "");
}

}  // namespace viva
