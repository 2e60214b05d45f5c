#include "exec/video_access.h"

#include "core/status.h"
#include "exec/own_frames.h"
#include "files/content_hash.h"
#include "media/byte_ranges.h"
#include "media/indexer.h"
#include "media/recording.h"

namespace viva {
namespace {

template <typename T>
absl::StatusOr<T> Naming(const Video& video, absl::StatusOr<T> read) {
  RETURN_IF_ERROR(Unreadable(video, read.status()));
  return read;
}

absl::StatusOr<Fragments> FragmentsOf(const Video& video, const Archive& archive) {
  if (archive.segments) return archive.segments->fragments().Of(video);
  return MediaError(video.source, " is a recording, which is read only while its database is open");
}

// Its fragments and their bytes, as they were at one moment.
struct OpenRecording {
  static absl::StatusOr<OpenRecording> Of(const Video& video, const Archive& archive) {
    ASSIGN_OR_RETURN(Fragments fragments, FragmentsOf(video, archive));
    ASSIGN_OR_RETURN(auto bytes, Naming(video, OpenFragments(video.source, fragments)));
    return OpenRecording{std::move(fragments), std::move(bytes)};
  }

  Fragments fragments;
  std::shared_ptr<const ByteSource> bytes;
};

// Whether a file whose stamp is not the video's has the video's content all the same.
absl::StatusOr<bool> HasContentOf(const Video& video,
                                  const std::shared_ptr<const ByteSource>& source,
                                  const Archive& archive) {
  // An ingest may have found its digest since the catalog was read.
  ASSIGN_OR_RETURN(
      const std::optional<Segment> stored,
      archive.segments ? archive.segments->Find(video.segment.fingerprint) : std::nullopt);
  const Segment& segment = stored ? *stored : video.segment;
  const FileStamp stamp = source->stamp();
  const bool is_small = stamp.size <= kHashWholeUpTo;
  if (stamp.size != video.stamp.size || (source->is_remote() && !is_small)) return false;
  ASSIGN_OR_RETURN(const std::string sample, SampleOf(*source));
  if (is_small || sample != segment.sample) return sample == segment.sample;
  if (segment.digest.empty()) return absl::FromUnixNanos(stamp.modified) < segment.sampled_until;
  ASSIGN_OR_RETURN(const std::string digest, HashingSource(source, [&] {
                                               return archive.files->network().CheckStop();
                                             }).Digest());
  return digest == segment.digest;
}

// The same, but it hashes each state of a file once.
absl::StatusOr<bool> IsVerified(const Video& video, const std::shared_ptr<const ByteSource>& source,
                                const Archive& archive) {
  const std::string key = KeyOfStamp(video.Address(), source->stamp());
  FileManager& manager = archive.files->manager();
  if (manager.IsVerified(key + video.segment.fingerprint)) return true;
  ASSIGN_OR_RETURN(const std::optional<Segment> seen,
                   archive.segments ? archive.segments->FindByStamp(key) : std::nullopt);
  if (!seen || seen->id != video.segment.id) {
    ASSIGN_OR_RETURN(const bool is_same, HasContentOf(video, source, archive));
    if (!is_same) return false;
    if (archive.segments) archive.segments->NoteStamp(key, video.segment.id).IgnoreError();
  }
  manager.NoteVerified(key + video.segment.fingerprint);
  return true;
}

// A query that only tracks or busts caches is not needed to reach the file. Null if it is.
std::shared_ptr<const ByteSource> OpenWithoutQuery(const Video& video, Files& files) {
  auto source = files.Open(NameOfAddress(video.Address())).value_or(nullptr);
  const bool is_same = source && source->stamp() == video.stamp && !source->validator().empty() &&
                       SampleOf(*source).value_or("") == video.segment.sample;
  return is_same ? source : nullptr;
}

absl::StatusOr<std::shared_ptr<const ByteSource>> Open(const Video& video, const Archive& archive) {
  if (IsOwnFrames(video.segment))
    return MediaError("the frames of ", video.source,
                      " come from a FrameSource; ingest that again, in this process");
  if (archive.files->manager().LacksQuery(video.Address())) {
    if (auto source = OpenWithoutQuery(video, *archive.files)) return source;
  }
  auto source = archive.files->Open(video.Address(), video.stamp);
  if (source.status().code() == kStopped) return source;
  if (!source.ok()) {
    return MediaError(Unreadable(video, source.status()).message(),
                      ". If it has moved, ingest it from its new place");
  }
  if ((*source)->stamp() == video.stamp) return source;
  ASSIGN_OR_RETURN(const bool is_same, Naming(video, IsVerified(video, *source, archive)));
  if (is_same) return source;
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

absl::StatusOr<std::pair<std::shared_ptr<const ByteSource>, PacketIndex>> OpenSound(
    const Video& video, const Archive& archive, Tally* tally) {
  if (video.recording) {
    ASSIGN_OR_RETURN(const OpenRecording open, OpenRecording::Of(video, archive));
    ASSIGN_OR_RETURN(PacketIndex packets, Naming(video, JoinSound(open.fragments)));
    return std::pair(open.bytes, std::move(packets));
  }
  ASSIGN_OR_RETURN(auto source, Open(video, archive));
  ASSIGN_OR_RETURN(auto packets, Load<PacketIndex>(video, archive, tally, &SegmentStore::Sound,
                                                   &PackedIndex::sound));
  return std::pair(std::move(source), std::move(packets));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const ByteSource>> OpenBytes(const Video& video,
                                                            const Archive& archive) {
  if (!video.recording) return Open(video, archive);
  ASSIGN_OR_RETURN(const OpenRecording open, OpenRecording::Of(video, archive));
  return open.bytes;
}

absl::Status CheckUnchanged(const Video& video, const Archive& archive) {
  return video.recording ||
                 archive.files->StampOf(video.Address()).value_or(video.stamp) == video.stamp
             ? absl::OkStatus()
             : Open(video, archive).status();
}

absl::StatusOr<Timeline> LoadTimeline(const Video& video, const Archive& archive, Tally* tally) {
  absl::StatusOr<Timeline> timeline;
  if (video.recording) {
    ASSIGN_OR_RETURN(const Fragments fragments, FragmentsOf(video, archive));
    timeline = Naming(video, JoinTimelines(fragments, video.segment));
  } else {
    timeline =
        Load<Timeline>(video, archive, tally, &SegmentStore::Timeline, &PackedIndex::timeline);
  }
  if (timeline.ok()) timeline->samples_on_screen = video.samples_on_screen;
  return timeline;
}

absl::StatusOr<PacketIndex> LoadPackets(const Video& video, const Archive& archive, Tally* tally) {
  if (video.recording) return MediaError(video.source, " has an index for each fragment");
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
  if (video.recording) {
    ASSIGN_OR_RETURN(const OpenRecording open, OpenRecording::Of(video, archive));
    return Naming(video, JoinFrames(open.bytes, open.fragments));
  }
  ASSIGN_OR_RETURN(auto source, Open(video, archive));
  ASSIGN_OR_RETURN(auto packets, LoadPackets(video, archive, tally));
  if (source->is_remote()) source->WillRead(RangesOfHeader(packets, source->stamp().size));
  return Naming(video, OpenSegment::Open(std::move(source), std::move(packets)));
}

absl::StatusOr<std::unique_ptr<FrameReader>> NewReader(const Video& video,
                                                       const OpenSegment& frames, const Gpu* gpu) {
  return Naming(video, frames.NewReader(gpu));
}

absl::StatusOr<std::unique_ptr<FrameReader>> OpenFrameReader(const Video& video,
                                                             const Archive& archive, Tally* tally) {
  ASSIGN_OR_RETURN(const OpenSegment frames, OpenFrames(video, archive, tally));
  return NewReader(video, frames);
}

absl::StatusOr<std::vector<float>> ReadSound(const Video& video, std::int64_t first_second,
                                             int seconds, const Archive& archive, Tally* tally,
                                             SoundFormat format) {
  ASSIGN_OR_RETURN(auto open, OpenSound(video, archive, tally));
  auto& [source, packets] = open;
  if (packets.keys.empty())
    return std::vector<float>(std::size_t{1} * seconds * format.rate * format.channels);
  absl::StatusOr<DecodedSound> sound =
      DecodeSound(std::move(source), std::move(packets), first_second, seconds, format);
  RETURN_IF_ERROR(Unreadable(video, sound.status()));
  if (tally) tally->Count([&](Stats& stats) { stats.bytes_fetched += sound->bytes_read; });
  if (tally && sound->damaged) RecordDamage(video, SegmentStore::kSound, archive, *tally);
  return std::move(sound->samples);
}

absl::Status Unreadable(const Video& video, const absl::Status& cause) {
  return cause.code() == kStopped ? cause : Prefixed(cause, "cannot read ", video.source, ": ");
}

void ReportDamage(const Video& video, std::int64_t frame, Tally& tally) {
  tally.NoteDamage({video.id, frame});
  tally.Warn(absl::StrCat(video.source, " is damaged: ",
                          frame == SegmentStore::kSound
                              ? "some of its sound is replaced by silence"
                              : "some frames are patched up, or are NULL"));
}

void RecordDamage(const Video& video, std::int64_t frame, const Archive& archive, Tally& tally) {
  // A database that cannot store this cannot store the results either.
  if (archive.segments) archive.segments->NoteDamage(video.segment.id, frame).IgnoreError();
  ReportDamage(video, frame, tally);
}

}  // namespace viva
