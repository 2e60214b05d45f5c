#include "exec/video_access.h"

#include "core/status.h"
#include "exec/own_frames.h"
#include "media/byte_ranges.h"
#include "media/indexer.h"

namespace viva {
namespace {

absl::StatusOr<std::shared_ptr<const ByteSource>> Open(const Video& video, const Archive& archive) {
  if (IsOwnFrames(video.segment))
    return MediaError("the frames of ", video.source,
                      " come from a FrameSource; ingest that again, in this process");
  auto source = archive.files->Open(video.source, video.stamp);
  if (source.status().code() == kStopped) return source;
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

absl::StatusOr<PackedIndex> RebuildIndex(const Video& video, const Archive& archive) {
  ASSIGN_OR_RETURN(const auto source, Open(video, archive));
  const absl::StatusOr<IndexedSegment> indexed = IndexSegment(source);
  RETURN_IF_ERROR(Unreadable(video, indexed.status()));
  if (indexed->segment.frames != video.segment.frames) {
    return MediaError(video.source, " had ", video.segment.frames,
                      " frames when it was ingested, but this FFmpeg finds ",
                      indexed->segment.frames);
  }
  // Keeping it only saves time, so a database that cannot be written is no obstacle.
  if (Segment known = video.segment; archive.segments)
    archive.segments->Put(known, indexed->index).IgnoreError();
  return indexed->index;
}

template <typename Half>
absl::StatusOr<Half> Load(const Video& video, const Archive& archive, Tally* tally, auto read,
                          std::string PackedIndex::* half) {
  if (archive.segments) {
    ASSIGN_OR_RETURN(const std::string stored,
                     (archive.segments->*read)(video.segment.id, kIndexVersion));
    if (tally) tally->CountLoaded(stored.size());
    if (std::optional<Half> loaded = Half::Unpack(stored)) return *std::move(loaded);
  }
  ASSIGN_OR_RETURN(const PackedIndex rebuilt, RebuildIndex(video, archive));
  if (std::optional<Half> loaded = Half::Unpack(rebuilt.*half)) return *std::move(loaded);
  return MediaError(video.source, " is too long to index");
}

}  // namespace

absl::Status CheckUnchanged(const Video& video, const Archive& archive) {
  return archive.files->StampOf(video.source).value_or(video.stamp) == video.stamp
             ? absl::OkStatus()
             : Open(video, archive).status();
}

absl::StatusOr<Timeline> LoadTimeline(const Video& video, const Archive& archive, Tally* tally) {
  return Load<Timeline>(video, archive, tally, &SegmentStore::Timeline, &PackedIndex::timeline);
}

absl::StatusOr<PacketIndex> LoadPackets(const Video& video, const Archive& archive, Tally* tally) {
  return Load<PacketIndex>(video, archive, tally, &SegmentStore::Packets, &PackedIndex::packets);
}

absl::StatusOr<PackedIndex> LoadForReading(const Video& video, const Archive& archive) {
  ASSIGN_OR_RETURN(const PacketIndex packets, LoadPackets(video, archive));
  PackedIndex index{.version = kIndexVersion, .packets = packets.Pack()};
  if (!video.segment.has_sound) return index;
  ASSIGN_OR_RETURN(const auto sound, Load<PacketIndex>(video, archive, nullptr,
                                                       &SegmentStore::Sound, &PackedIndex::sound));
  index.sound = sound.Pack();
  return index;
}

std::vector<ByteRange> MappedVideo::RangesFor(std::span<const std::uint32_t> frames,
                                              bool with_header) const {
  std::vector<ByteRange> ranges;
  if (with_header) ranges = RangesOfHeader(index, source->stamp().size);
  std::ranges::copy(RangesOfFrames(index, packet_of, frames), std::back_inserter(ranges));
  return ranges;
}

absl::StatusOr<MappedVideo> MapVideo(const Video& video, const Archive& archive) {
  MappedVideo mapped;
  ASSIGN_OR_RETURN(mapped.source, Open(video, archive));
  ASSIGN_OR_RETURN(mapped.index, LoadPackets(video, archive));
  mapped.packet_of = mapped.index.PacketsOfFrames();
  return mapped;
}

absl::StatusOr<OpenSegment> OpenFrames(const Video& video, const Archive& archive, Tally* tally) {
  if (auto own = archive.files->manager().Attached(video.segment.fingerprint))
    return OpenOwnFrames(std::move(own));
  ASSIGN_OR_RETURN(auto source, Open(video, archive));
  ASSIGN_OR_RETURN(auto packets, LoadPackets(video, archive, tally));
  if (source->is_remote()) source->WillRead(RangesOfHeader(packets, source->stamp().size));
  auto frames = OpenSegment::Open(std::move(source), std::move(packets));
  RETURN_IF_ERROR(Unreadable(video, frames.status()));
  return frames;
}

absl::StatusOr<std::unique_ptr<FrameReader>> NewReader(const Video& video,
                                                       const OpenSegment& frames, const Gpu* gpu) {
  auto reader = frames.NewReader(gpu);
  RETURN_IF_ERROR(Unreadable(video, reader.status()));
  return reader;
}

absl::StatusOr<std::unique_ptr<FrameReader>> OpenFrameReader(const Video& video,
                                                             const Archive& archive, Tally* tally) {
  ASSIGN_OR_RETURN(const OpenSegment frames, OpenFrames(video, archive, tally));
  return NewReader(video, frames);
}

absl::StatusOr<std::vector<float>> ReadSound(const Video& video, std::int64_t first_second,
                                             int seconds, const Archive& archive, Tally* tally,
                                             SoundFormat format) {
  ASSIGN_OR_RETURN(auto source, Open(video, archive));
  ASSIGN_OR_RETURN(auto packets, Load<PacketIndex>(video, archive, tally, &SegmentStore::Sound,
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
  return cause.code() == kStopped ? cause : Prefixed(cause, "cannot read ", video.source, ": ");
}

std::string DamageWarning(const Video& video) {
  return absl::StrCat(video.source, " is damaged: some frames are patched up, or are NULL");
}

}  // namespace viva
