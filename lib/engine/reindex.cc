#include "engine/reindex.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "cluster/worker_session.h"
#include "core/status.h"
#include "engine/parallel_for.h"
#include "files/url.h"
#include "media/format1.h"
#include "video/video_source.h"

namespace viva {
namespace {

// Compares a part of the stored index with the same part of the fresh one. A stored part that is
// missing or damaged would be rebuilt to match the fresh one, and so tells of no change.
bool Agree(const std::string& stored, const std::string& fresh,
           bool (*agree)(const PacketIndex&, const PacketIndex&)) {
  const std::optional<PacketIndex> before = PacketIndex::Unpack(stored);
  const std::optional<PacketIndex> now = PacketIndex::Unpack(fresh);
  return !before || (now && agree(*before, *now));
}

}  // namespace

absl::StatusOr<Segment> Reindex(Session& session, const Segment& segment,
                                const std::string& address, const std::stop_token& stop) {
  if (segment.reading == Segment::Reading::kCurrent) return segment;
  SegmentStore& segments = session.store().segments;
  ASSIGN_OR_RETURN(Segment old, segments.Get(segment.id));
  if (old.reading == Segment::Reading::kCurrent) return old;

  constexpr auto kReindex = WorkerRequest::Kind::kReindex;
  ASSIGN_OR_RETURN(WorkerResponse read,
                   session.cluster()
                       ? session.cluster()->Examine(kReindex, address)
                       : Examine(kReindex, address, *session.video_source().files, stop));
  auto& [fresh, index, subtitles] = read.indexed;
  ASSIGN_OR_RETURN(const std::string packets, segments.Packets(old.id, kIndexVersion));
  ASSIGN_OR_RETURN(const std::string sound, segments.Sound(old.id, kIndexVersion));
  fresh.id = old.id;
  fresh.picture_revision = read.was_misread || !Agree(packets, index.packets, KeepsFrames);
  fresh.sound_revision = !Agree(sound, index.sound, IsSameSound);
  ASSIGN_OR_RETURN(fresh.transcript, session.store().transcripts.Put(subtitles));
  RETURN_IF_ERROR(session.store().results.Commit());  // Else results in memory would outlive it.
  RETURN_IF_ERROR(segments.Replace(fresh, index));
  if (fresh.picture_revision > 0)
    RETURN_IF_ERROR(session.store().intermediates.Erase(old, [](auto) { return true; }).status());
  return segments.Get(old.id);
}

bool ReindexMisreadVideos(Session& session) {
  if (!session.video_source().met_misread_video->exchange(false) || session.read_only())
    return false;
  // Older versions can be queried too.
  const absl::StatusOr<std::vector<Table>> tables = session.store().catalog.History();
  if (!tables.ok()) return false;
  std::vector<const Video*> videos;
  absl::flat_hash_set<std::pair<std::int64_t, std::string>> seen;
  for (const Table& table : *tables) {
    for (const Video& video : table.videos) {
      if (video.segment.reading == Segment::Reading::kFormat1 &&
          seen.emplace(video.segment.id, video.source).second)
        videos.push_back(&video);
    }
  }
  const auto reindex = [&](std::size_t i, const std::stop_token& stop) {
    const Video& video = *videos[i];
    // A video that this fails for stays misread, so the second try reports it.
    Catching(kMediaError, [&] {
      if (!IsMisread(video, session.video_source())) return absl::OkStatus();
      return Reindex(session, video.segment, video.Address(), stop).status();
    }).IgnoreError();
    return true;
  };
  const auto is_remote = [](const Video* video) { return IsUrl(video->source); };
  ParallelFor(session, videos.size(), std::ranges::any_of(videos, is_remote), reindex);
  return true;
}

}  // namespace viva
