#include "video/video_source.h"

#include "core/sound_rows.h"
#include "core/status.h"
#include "files/content_hash.h"
#include "media/format1.h"
#include "media/frame_index.h"
#include "media/indexer.h"
#include "media/live/recording.h"
#include "media/sound/sound_alone.h"
#include "video/frame_source_segment.h"

namespace viva {
namespace {

template <typename T>
absl::StatusOr<T> WithVideoName(const Video& video, absl::StatusOr<T> read) {
  RETURN_IF_ERROR(Unreadable(video, read.status()));
  return read;
}

absl::StatusOr<Fragments> FragmentsOf(const Video& video, const VideoSource& video_source) {
  if (video_source.segments) return video_source.segments->fragments().Of(video);
  return MediaError(video.source, " is a recording, which is read only while its database is open");
}

// A recording's fragments and their bytes, as they were at one moment.
struct OpenRecording {
  static absl::StatusOr<OpenRecording> Of(const Video& video, const VideoSource& video_source) {
    ASSIGN_OR_RETURN(Fragments fragments, FragmentsOf(video, video_source));
    ASSIGN_OR_RETURN(auto bytes, WithVideoName(video, OpenFragments(video.source, fragments)));
    return OpenRecording{std::move(fragments), std::move(bytes)};
  }

  Fragments fragments;
  std::shared_ptr<const ByteSource> bytes;
};

// Whether a file whose stamp is not the video's has the video's content all the same.
absl::StatusOr<bool> HasContentOf(const Video& video,
                                  const std::shared_ptr<const ByteSource>& source,
                                  const VideoSource& video_source) {
  // An ingest may have found its digest since the catalog was read.
  ASSIGN_OR_RETURN(const std::optional<Segment> stored,
                   video_source.segments ? video_source.segments->Find(video.segment.fingerprint)
                                         : std::nullopt);
  const Segment& segment = stored ? *stored : video.segment;
  const FileStamp stamp = source->stamp();
  const bool is_small = stamp.size <= kHashWholeUpTo;
  if (stamp.size != video.stamp.size || (source->is_remote() && !is_small)) return false;
  ASSIGN_OR_RETURN(const std::string sample, SampleOf(*source));
  if (is_small || sample != segment.sample) return sample == segment.sample;
  if (segment.digest.empty()) return absl::FromUnixNanos(stamp.modified) < segment.sampled_until;
  const auto poll = [&] { return video_source.files->network().CheckStop(); };
  ASSIGN_OR_RETURN(const std::string digest, HashingSource(source, poll).Digest());
  return digest == segment.digest;
}

// Like HasContentOf, but hashes each state of a file only once.
absl::StatusOr<bool> IsVerified(const Video& video, const std::shared_ptr<const ByteSource>& source,
                                const VideoSource& video_source) {
  const std::string key =
      KeyOfTrack(KeyOfStamp(video.Address(), source->stamp()), video.segment.track);
  FileManager& manager = video_source.files->manager();
  if (manager.IsVerified(key + video.segment.fingerprint)) return true;
  ASSIGN_OR_RETURN(const std::optional<Segment> seen,
                   video_source.segments ? video_source.segments->FindByStamp(key) : std::nullopt);
  if (!seen || seen->id != video.segment.id) {
    ASSIGN_OR_RETURN(const bool is_same, HasContentOf(video, source, video_source));
    if (!is_same) return false;
    if (video_source.segments)
      video_source.segments->NoteStamp(key, video.segment.id).IgnoreError();
  }
  manager.NoteVerified(key + video.segment.fingerprint);
  return true;
}

// Opens the part of an upload that was ingested, if the file has only grown since. Else gives null.
std::shared_ptr<const ByteSource> OpenIngestedPart(const Video& video, FileStamp now,
                                                   const VideoSource& video_source) {
  if (!video.upload || now.size <= video.stamp.size) return nullptr;
  auto part = OpenRanges(video.Address(), {{0, video.stamp.size}}).value_or(nullptr);
  if (!part) return nullptr;
  const std::string key = KeyOfStamp(video.Address(), now) + video.segment.fingerprint;
  FileManager& manager = video_source.files->manager();
  if (!manager.IsVerified(key) && !HasContentOf(video, part, video_source).value_or(false))
    return nullptr;
  manager.NoteVerified(key);
  return part;
}

// Opens a URL without its query string, which may only have tracked visits or busted caches.
// Returns null unless that reaches the same file.
std::shared_ptr<const ByteSource> OpenWithoutQuery(const Video& video, Files& files) {
  auto source = files.Open(NameOfAddress(video.Address())).value_or(nullptr);
  const bool is_same = source && source->stamp() == video.stamp && !source->validator().empty() &&
                       SampleOf(*source).value_or("") == video.segment.sample;
  return is_same ? source : nullptr;
}

absl::StatusOr<std::shared_ptr<const ByteSource>> Open(const Video& video,
                                                       const VideoSource& video_source) {
  if (IsFrameSource(video.segment))
    return MediaError("the frames of ", video.source,
                      " come from a FrameSource; ingest that again, in this process");
  if (video_source.files->manager().LacksQuery(video.Address())) {
    if (auto source = OpenWithoutQuery(video, *video_source.files)) return source;
  }
  auto source = video_source.files->Open(video.Address(), video.stamp);
  if (source.status().code() == kStopped) return source;
  if (!source.ok()) {
    return MediaError(Unreadable(video, source.status()).message(),
                      ". If it has moved, ingest it from its new place");
  }
  if (auto part = OpenIngestedPart(video, (*source)->stamp(), video_source)) return part;
  if ((*source)->stamp() == video.stamp) return source;
  ASSIGN_OR_RETURN(const bool is_same,
                   WithVideoName(video, IsVerified(video, *source, video_source)));
  if (is_same) return source;
  return MediaError(video.source, " has changed since it was ingested; ingest it again");
}

absl::StatusOr<PackedIndex> RebuildIndex(const Video& video, const VideoSource& video_source) {
  ASSIGN_OR_RETURN(const auto source, Open(video, video_source));
  ASSIGN_OR_RETURN(const IndexedSegment indexed,
                   WithVideoName(video, IndexSegment(source, {}, video.segment.track)));
  if (video.segment.has_picture() && indexed.segment.frames != video.segment.frames) {
    return MediaError(video.source, " had ", video.segment.frames,
                      " frames when it was ingested, but this FFmpeg finds ",
                      indexed.segment.frames);
  }
  // Storing the index only saves time, so a database that cannot be written is no obstacle.
  if (Segment known = video.segment; video_source.segments)
    video_source.segments->Put(known, indexed.index).IgnoreError();
  return indexed.index;
}

template <typename Half>
absl::StatusOr<Half> Load(const Video& video, const VideoSource& video_source,
                          QueryMetrics* metrics, auto read, std::string PackedIndex::* half) {
  if (video_source.segments) {
    ASSIGN_OR_RETURN(const std::string stored,
                     (video_source.segments->*read)(video.segment.id, kIndexVersion));
    if (metrics) metrics->CountLoaded(stored.size());
    if (std::optional<Half> loaded = Half::Unpack(stored)) return *std::move(loaded);
  }
  ASSIGN_OR_RETURN(const PackedIndex rebuilt, RebuildIndex(video, video_source));
  if (std::optional<Half> loaded = Half::Unpack(rebuilt.*half)) return *std::move(loaded);
  return MediaError(video.source, " is too long to index");
}

absl::StatusOr<PacketIndex> LoadSoundPackets(const Video& video, const VideoSource& video_source,
                                             QueryMetrics* metrics) {
  return Load<PacketIndex>(video, video_source, metrics, &SegmentStore::Sound, &PackedIndex::sound);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const ByteSource>> OpenBytes(const Video& video,
                                                            const VideoSource& video_source) {
  if (!video.recording) return Open(video, video_source);
  ASSIGN_OR_RETURN(const OpenRecording open, OpenRecording::Of(video, video_source));
  return open.bytes;
}

bool IsMisread(const Video& video, const VideoSource& video_source) {
  const auto is_unchecked = [](const Segment& segment) {
    return segment.reading == Segment::Reading::kFormat1;
  };
  SegmentStore* segments = video_source.segments;
  if (!is_unchecked(video.segment) || video.recording || !segments) return false;
  FileManager& manager = video_source.files->manager();
  const std::string key = "picture " + video.segment.fingerprint;
  if (manager.IsVerified(key)) return false;
  // Another connection may have checked it, or indexed it again, since the catalog was read.
  const Segment stored = segments->Get(video.segment.id).value_or(video.segment);
  if (!is_unchecked(stored)) return stored.picture_revision != video.segment.picture_revision;

  const auto source = Open(video, video_source);
  if (!source.ok()) return false;
  const absl::StatusOr<bool> was_misread = WasMisreadByFormat1(*source);
  if (was_misread.value_or(false)) return true;
  if (was_misread.status().code() != kStopped) manager.NoteVerified(key);
  if (was_misread.ok()) segments->NotePictureChecked(video.segment.id).IgnoreError();
  return false;
}

absl::Status CheckUnchanged(const Video& video, const VideoSource& video_source) {
  if (video.recording) return absl::OkStatus();
  const std::optional<FileStamp> stamp = video_source.files->StampOf(video.Address());
  if (!stamp) return absl::OkStatus();
  if (stamp != video.stamp) RETURN_IF_ERROR(Open(video, video_source).status());
  if (!IsMisread(video, video_source)) return absl::OkStatus();
  *video_source.met_misread_video = true;
  return MediaError("an earlier release of VIVA read the picture of ", video.source,
                    " wrongly. Open the database for writing, and ingest that file again");
}

absl::StatusOr<Timeline> LoadTimeline(const Video& video, const VideoSource& video_source,
                                      QueryMetrics* metrics) {
  absl::StatusOr<Timeline> timeline;
  if (video.recording) {
    ASSIGN_OR_RETURN(const Fragments fragments, FragmentsOf(video, video_source));
    timeline = WithVideoName(video, JoinTimelines(fragments, video.segment));
  } else if (!video.segment.has_picture()) {
    const double fps = video.sound_fps > 0 ? video.sound_fps : kDefaultSoundFps;
    timeline = WithVideoName(video, TimelineOfSound(video.segment, fps));
  } else {
    timeline = Load<Timeline>(video, video_source, metrics, &SegmentStore::Timeline,
                              &PackedIndex::timeline);
  }
  if (timeline.ok()) timeline->samples_on_screen = video.samples_on_screen;
  return timeline;
}

absl::StatusOr<PacketIndex> LoadPackets(const Video& video, const VideoSource& video_source,
                                        QueryMetrics* metrics) {
  if (video.recording) return MediaError(video.source, " has an index for each fragment");
  return Load<PacketIndex>(video, video_source, metrics, &SegmentStore::Packets,
                           &PackedIndex::packets);
}

absl::StatusOr<PackedIndex> LoadForReading(const Video& video, const VideoSource& video_source) {
  ASSIGN_OR_RETURN(const PacketIndex packets, LoadPackets(video, video_source));
  PackedIndex index{.version = kIndexVersion, .packets = packets.Pack()};
  if (!video.segment.has_sound) return index;
  ASSIGN_OR_RETURN(const auto sound, LoadSoundPackets(video, video_source, nullptr));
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

absl::StatusOr<MappedVideo> MapVideo(const Video& video, const VideoSource& video_source) {
  MappedVideo mapped;
  ASSIGN_OR_RETURN(mapped.source, Open(video, video_source));
  if (!video.segment.has_picture()) {
    ASSIGN_OR_RETURN(mapped.index, LoadSoundPackets(video, video_source, nullptr));
    mapped.packet_of = PacketsHeardAtFrames(video.segment, mapped.index);
    return mapped;
  }
  ASSIGN_OR_RETURN(mapped.index, LoadPackets(video, video_source));
  mapped.packet_of = mapped.index.PacketsOfFrames();
  return mapped;
}

absl::StatusOr<OpenSegment> OpenFrames(const Video& video, const VideoSource& video_source,
                                       QueryMetrics* metrics) {
  if (auto own = video_source.files->manager().Attached(video.segment.fingerprint))
    return OpenFrameSource(std::move(own));
  if (!video.segment.has_picture()) return OpenNoFrames();
  if (video.recording) {
    ASSIGN_OR_RETURN(const OpenRecording open, OpenRecording::Of(video, video_source));
    return WithVideoName(video, JoinFrames(open.bytes, open.fragments));
  }
  ASSIGN_OR_RETURN(auto source, Open(video, video_source));
  ASSIGN_OR_RETURN(auto packets, LoadPackets(video, video_source, metrics));
  if (source->is_remote()) source->WillRead(RangesOfHeader(packets, source->stamp().size));
  return WithVideoName(video, OpenSegment::Open(std::move(source), std::move(packets)));
}

absl::StatusOr<std::unique_ptr<FrameReader>> NewReader(const Video& video,
                                                       const OpenSegment& frames, const Gpu* gpu) {
  return WithVideoName(video, frames.NewReader(gpu));
}

absl::StatusOr<std::unique_ptr<FrameReader>> OpenFrameReader(const Video& video,
                                                             const VideoSource& video_source,
                                                             QueryMetrics* metrics) {
  ASSIGN_OR_RETURN(const OpenSegment frames, OpenFrames(video, video_source, metrics));
  return NewReader(video, frames);
}

absl::StatusOr<std::vector<float>> ReadSound(const Video& video, std::int64_t first_second,
                                             int seconds, const VideoSource& video_source,
                                             QueryMetrics* metrics, SoundFormat format) {
  std::shared_ptr<const ByteSource> source;
  PacketIndex packets;
  if (video.recording) {
    ASSIGN_OR_RETURN(const OpenRecording open, OpenRecording::Of(video, video_source));
    ASSIGN_OR_RETURN(packets, WithVideoName(video, JoinSound(open.fragments)));
    source = open.bytes;
  } else {
    ASSIGN_OR_RETURN(source, Open(video, video_source));
    ASSIGN_OR_RETURN(packets, LoadSoundPackets(video, video_source, metrics));
  }
  if (packets.keys.empty())
    return std::vector<float>(std::size_t{1} * seconds * format.rate * format.channels);
  absl::StatusOr<DecodedSound> sound =
      DecodeSound(std::move(source), std::move(packets), first_second, seconds, format);
  RETURN_IF_ERROR(Unreadable(video, sound.status()));
  if (metrics) metrics->Count([&](Stats& stats) { stats.bytes_fetched += sound->bytes_read; });
  if (metrics && sound->damaged) RecordDamage(video, SegmentStore::kSound, video_source, *metrics);
  return std::move(sound->samples);
}

absl::Status Unreadable(const Video& video, const absl::Status& cause) {
  return cause.code() == kStopped ? cause : Prefixed(cause, "cannot read ", video.source, ": ");
}

void ReportDamage(const Video& video, std::int64_t frame, QueryMetrics& metrics) {
  metrics.WithFindings(
      [&](QueryMetrics::Findings& found) { found.damage.insert({video.id, frame}); });
  metrics.Warn(absl::StrCat(video.source, " is damaged: ",
                            frame == SegmentStore::kSound
                                ? "some of its sound is replaced by silence"
                                : "some frames are patched up, or are NULL"));
}

void RecordDamage(const Video& video, std::int64_t frame, const VideoSource& video_source,
                  QueryMetrics& metrics) {
  // A database that cannot store this cannot store the results either.
  if (video_source.segments)
    video_source.segments->NoteDamage(video.segment.id, frame).IgnoreError();
  ReportDamage(video, frame, metrics);
}

}  // namespace viva
