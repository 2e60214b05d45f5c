#include "exec/video_access.h"

#include "core/status.h"
#include "media/indexer.h"

namespace viva {
namespace {

absl::StatusOr<std::shared_ptr<const ByteSource>> Open(const Video& video) {
  auto source = OpenFile(video.source);
  if (!source.ok()) {
    return MediaError(Unreadable(video, source.status()).message(),
                      ". If it has moved, ingest it from its new place");
  }
  if ((*source)->stamp() == video.stamp) return source;
  const absl::StatusOr<std::string> fingerprint = Fingerprint(**source);
  RETURN_IF_ERROR(Unreadable(video, fingerprint.status()));
  if (*fingerprint == video.segment.fingerprint) return source;
  return MediaError(video.source, " has changed since it was ingested; ingest it again");
}

absl::StatusOr<PackedIndex> RebuildIndex(const Video& video, SegmentStore* segments) {
  ASSIGN_OR_RETURN(const auto source, Open(video));
  const absl::StatusOr<IndexedSegment> indexed = IndexSegment(source);
  RETURN_IF_ERROR(Unreadable(video, indexed.status()));
  if (indexed->segment.frames != video.segment.frames) {
    return MediaError(video.source, " had ", video.segment.frames,
                      " frames when it was ingested, but this FFmpeg finds ",
                      indexed->segment.frames);
  }
  // Keeping it only saves time, so a database that cannot be written is no obstacle.
  if (Segment known = video.segment; segments) segments->Put(known, indexed->index).IgnoreError();
  return indexed->index;
}

template <typename Half>
absl::StatusOr<Half> Load(const Video& video, SegmentStore* segments, Tally* tally, auto read,
                          std::string PackedIndex::* half) {
  if (segments) {
    ASSIGN_OR_RETURN(const std::string stored, (segments->*read)(video.segment.id, kIndexVersion));
    if (tally) tally->CountLoaded(stored.size());
    if (std::optional<Half> loaded = Half::Unpack(stored)) return *std::move(loaded);
  }
  ASSIGN_OR_RETURN(const PackedIndex rebuilt, RebuildIndex(video, segments));
  if (std::optional<Half> loaded = Half::Unpack(rebuilt.*half)) return *std::move(loaded);
  return MediaError(video.source, " is too long to index");
}

}  // namespace

absl::Status CheckUnchanged(const Video& video) {
  return StampOf(video.source).value_or(video.stamp) == video.stamp ? absl::OkStatus()
                                                                    : Open(video).status();
}

absl::StatusOr<Timeline> LoadTimeline(const Video& video, SegmentStore* segments, Tally* tally) {
  return Load<Timeline>(video, segments, tally, &SegmentStore::Timeline, &PackedIndex::timeline);
}

absl::StatusOr<PacketIndex> LoadPackets(const Video& video, SegmentStore* segments, Tally* tally) {
  return Load<PacketIndex>(video, segments, tally, &SegmentStore::Packets, &PackedIndex::packets);
}

absl::StatusOr<FrameSource> OpenFrames(const Video& video, SegmentStore* segments, Tally* tally) {
  ASSIGN_OR_RETURN(auto source, Open(video));
  ASSIGN_OR_RETURN(auto packets, LoadPackets(video, segments, tally));
  auto frames = FrameSource::Open(std::move(source), std::move(packets));
  RETURN_IF_ERROR(Unreadable(video, frames.status()));
  return frames;
}

absl::StatusOr<std::unique_ptr<FrameReader>> NewReader(const Video& video,
                                                       const FrameSource& frames, const Gpu* gpu) {
  auto reader = frames.NewReader(gpu);
  RETURN_IF_ERROR(Unreadable(video, reader.status()));
  return reader;
}

absl::StatusOr<std::unique_ptr<FrameReader>> OpenFrameReader(const Video& video,
                                                             SegmentStore* segments, Tally* tally) {
  ASSIGN_OR_RETURN(const FrameSource frames, OpenFrames(video, segments, tally));
  return NewReader(video, frames);
}

absl::StatusOr<std::vector<float>> ReadSound(const Video& video, std::int64_t first_second,
                                             int seconds, SegmentStore* segments, Tally* tally,
                                             SoundFormat format) {
  ASSIGN_OR_RETURN(auto source, Open(video));
  ASSIGN_OR_RETURN(auto packets, Load<PacketIndex>(video, segments, tally, &SegmentStore::Sound,
                                                   &PackedIndex::sound));
  absl::StatusOr<DecodedSound> sound =
      DecodeSound(std::move(source), std::move(packets), first_second, seconds, format);
  RETURN_IF_ERROR(Unreadable(video, sound.status()));
  if (tally) tally->Count([&](Stats& stats) { stats.bytes_fetched += sound->bytes_read; });
  if (tally && sound->damaged)
    tally->Warn(
        absl::StrCat(video.source, " is damaged: some of its sound is replaced by silence"));
  return std::move(sound->samples);
}

absl::Status Unreadable(const Video& video, const absl::Status& cause) {
  return Prefixed(cause, "cannot read ", video.source, ": ");
}

}  // namespace viva
