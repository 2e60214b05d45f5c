#include "media/indexer.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>
#include <span>
#include <tuple>

#include "core/column.h"
#include "core/status.h"
#include "media/clock/capture.h"
#include "media/demuxer.h"
#include "media/display/frame_header.h"
#include "media/display_order.h"
#include "media/frame_index.h"
#include "media/frame_reader.h"
#include "media/packet_scan.h"
#include "media/picture.h"
#include "media/skim.h"
#include "media/sound/decoding.h"
#include "media/sound/sound_alone.h"
#include "media/sound/sound_choice.h"
#include "media/subtitles/captions.h"
#include "media/tracks/stream_survey.h"

namespace viva {
namespace {

PacketIndex ToPacketIndex(std::span<const ScannedPacket> packets,
                          std::span<const ShownFrame> frames) {
  PacketIndex index;
  for (const ScannedPacket& packet : packets) {
    if (packet.is_key && !packet.needs_earlier_key) index.keys.push_back(std::ssize(index.sizes));
    index.offsets.push_back(packet.offset);
    index.sizes.push_back(packet.size);
    index.timestamps.push_back(packet.pts == AV_NOPTS_VALUE ? packet.dts : packet.pts);
  }
  if (index.keys.empty()) index.keys.push_back(0);
  index.frames.resize(packets.size(), PacketIndex::kHidden);
  for (std::int64_t i = 0; i < std::ssize(frames); ++i) index.frames[frames[i].packet] = i;
  return index;
}

Timeline ToTimeline(AVRational tick, const PacketIndex& index, std::span<const ShownFrame> frames) {
  Timeline timeline{.tick_num = tick.num, .tick_den = tick.den, .keyframes = {0}};
  for (const ShownFrame& frame : frames) timeline.ticks.push_back(frame.time - frames[0].time);
  timeline.ticks.push_back(timeline.ticks.back() + frames.back().duration);
  for (const std::int64_t key : index.keys) {
    if (index.frames[key] > timeline.keyframes.back())
      timeline.keyframes.push_back(index.frames[key]);
  }
  return timeline;
}

// Frames shown before the first keyframe are usually predicted from a part that was cut away, but
// not always, and only the decoder knows. This is the one case in which indexing decodes.
absl::Status DropUndecodableLeadingFrames(const std::shared_ptr<const ByteSource>& source,
                                          std::optional<int> stream,
                                          std::span<const ScannedPacket> packets,
                                          std::vector<ShownFrame>& frames) {
  PacketIndex index = ToPacketIndex(packets, frames);
  index.stream = stream;
  const std::int64_t leading = index.frames[index.keys.front()];
  if (leading <= 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const OpenSegment opened, OpenSegment::Open(source, std::move(index)));
  ASSIGN_OR_RETURN(const auto reader, opened.NewReader());
  reader->Plan(RowRange(0, leading));
  std::int64_t undecodable = 0;
  while (undecodable < leading) {
    ASSIGN_OR_RETURN(const FrameReader::Decoded decoded, reader->Next());
    if (!decoded.damaged) break;
    ++undecodable;
  }
  frames.erase(frames.begin(), frames.begin() + undecodable);
  return absl::OkStatus();
}

std::string_view LanguageOf(const AVStream* stream) {
  const AVDictionaryEntry* tag =
      stream ? av_dict_get(stream->metadata, "language", nullptr, 0) : nullptr;
  return tag ? tag->value : "";
}

// The cues of the text track that is likeliest to hold all that is said.
Cues TrackSubtitles(const Demuxer& demuxer, const PacketScan& scan, std::int64_t origin) {
  std::vector<const AVStream*> tracks;
  for (const auto& [index, packets] : scan.text_tracks)
    tracks.push_back(demuxer.format().streams[index]);
  std::ranges::stable_sort(tracks, {}, [&](const AVStream* track) {
    return std::tuple((track->disposition & AV_DISPOSITION_FORCED) != 0,
                      LanguageOf(track) != LanguageOf(demuxer.sound()),
                      (track->disposition & AV_DISPOSITION_DEFAULT) == 0);
  });
  for (const AVStream* track : tracks) {
    Cues cues = DecodeSubtitles(*track->codecpar, scan.text_tracks.at(track->index),
                                track->time_base, origin);
    if (!cues.empty()) return cues;
  }
  return {};
}

// Where the clock jumps, the sound does so a little before or after the picture. So a packet moves
// as that one of its neighbours in the file did whose own time was nearer. Short parts may have
// the same times, and so the distance in the file counts a little too.
std::int64_t ShiftAt(std::span<const ScannedPacket> video, AVRational time_base, std::size_t place,
                     std::int64_t time) {
  constexpr std::size_t kReach = 32;  // Some containers time only a few frames.
  constexpr std::int64_t kMicrosecondsAPacket = 10'000;
  const std::size_t first = place - std::min(place, kReach);
  const auto near = video.subspan(first, std::min(video.size(), place + kReach) - first);
  if (near.empty()) return 0;
  std::int64_t shift = near.front().clock_shift;
  if (shift == near.back().clock_shift) return av::Microseconds(shift, time_base);

  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (std::size_t i = first; i < first + near.size(); ++i) {
    const ScannedPacket& packet = video[i];
    if (packet.pts == AV_NOPTS_VALUE) continue;
    const auto apart = static_cast<std::int64_t>(i < place ? place - 1 - i : i - place);
    const std::int64_t distance =
        std::abs(av::Microseconds(packet.pts - packet.clock_shift, time_base) - time) +
        apart * kMicrosecondsAPacket;
    if (distance < least) shift = packet.clock_shift;
    least = std::min(least, distance);
  }
  return av::Microseconds(shift, time_base);
}

// The index of the sound's packets, if there are any. `origin` is the time of the first frame, in
// microseconds. The video's packets must have been through DisplayOrder.
std::optional<PacketIndex> IndexSound(const Demuxer& demuxer, const PacketScan& scan,
                                      std::int64_t origin, const SoundChoice& choice) {
  if (scan.sound.empty()) return std::nullopt;
  const AVRational time_base = demuxer.sound()->time_base;
  PacketIndex index{.stream = demuxer.sound()->index, .channel_signs = choice.channel_signs};
  std::int64_t next = 0;
  for (const SoundPacket& packet : scan.sound) {
    std::int64_t time = next;
    if (packet.pts != AV_NOPTS_VALUE) {
      time = av::Microseconds(packet.pts, time_base);
      time += ShiftAt(scan.packets, demuxer.stream().time_base, packet.place, time) - origin;
    }
    time = std::clamp(time, -av::kLatest, av::kLatest);
    next = time + av::Microseconds(packet.duration, time_base);

    if (index.sizes.size() % kSoundPacketsAKey == 0) index.keys.push_back(std::ssize(index.sizes));
    index.offsets.push_back(packet.offset);
    index.sizes.push_back(packet.size);
    index.timestamps.push_back(packet.pts);
    index.frames.push_back(time);
  }
  return index;
}

}  // namespace

absl::StatusOr<IndexedSegment> IndexStream(const std::shared_ptr<const ByteSource>& source,
                                           std::optional<int> wanted, StreamSurvey& survey,
                                           const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Demuxer> demuxer,
                   Demuxer::Open(source, Demuxer::Track::kPicture, wanted));
  if (wanted && demuxer->stream().index != wanted)
    return MediaError("the start of the file does not describe it");
  ASSIGN_OR_RETURN(std::optional<PacketScan> skimmed, SkimPackets(source, *demuxer, stop));
  ASSIGN_OR_RETURN(PacketScan scan, skimmed ? *std::move(skimmed) : ScanPackets(*demuxer, stop));
  survey = SurveyStreams(*demuxer, scan);
  ASSIGN_OR_RETURN(const SoundChoice choice, ChooseSoundByListening(*source, *demuxer, scan));
  if (!demuxer->has_picture()) {
    ASSIGN_OR_RETURN(IndexedSound alone, IndexSoundAlone(source, *demuxer, scan, choice));
    Segment& segment = alone.indexed.segment;
    ASSIGN_OR_RETURN(segment.capture, CaptureOfSound(*source, demuxer->format(), *demuxer->sound(),
                                                     segment.duration));
    alone.indexed.subtitles = TrackSubtitles(*demuxer, scan, alone.origin);
    return std::move(alone.indexed);
  }
  // Phones append a depth map or a preview to a photo. A longer run of JPEGs is a camera's stream.
  constexpr std::size_t kMostPicturesInAPhoto = 4;
  const std::string_view format = demuxer->format().iformat->name;
  if ((format.ends_with("_pipe") || format == "mjpeg") &&
      scan.packets.size() <= kMostPicturesInAPhoto) {
    scan.packets.resize(std::min<std::size_t>(scan.packets.size(), 1));
  }
  std::vector<ShownFrame> frames = DisplayOrder(*demuxer, scan.packets);
  if (frames.empty())
    return MediaError("it has no frames", scan.damage.empty() ? "" : ": ", scan.damage);
  RETURN_IF_ERROR(DropUndecodableLeadingFrames(source, wanted, scan.packets, frames));

  AVStream& stream = demuxer->stream();
  const av::Ptr<AVFrame> header = ReadFrameHeader(*demuxer, scan.first_keyframe.get());
  ASSIGN_OR_RETURN(const Display display, DisplayOf(stream, header.get()));
  PacketIndex packets = ToPacketIndex(scan.packets, frames);
  packets.stream = wanted;
  const Timeline timeline = ToTimeline(stream.time_base, packets, frames);
  const std::int64_t origin = av::Microseconds(frames[0].time, stream.time_base);
  survey.origin = origin;
  const std::optional<PacketIndex> sound = IndexSound(*demuxer, scan, origin, choice);
  Cues subtitles = TrackSubtitles(*demuxer, scan, origin);
  if (subtitles.empty()) subtitles = DecodeCaptions(scan.caption_data, frames, timeline);
  std::vector<std::string> warnings = PictureWarnings(stream);
  std::ranges::copy(choice.warnings, std::back_inserter(warnings));
  ASSIGN_OR_RETURN(Capture capture, CaptureOfVideo(*source, *demuxer, scan, frames, timeline));
  return IndexedSegment{
      {.codec = avcodec_get_name(stream.codecpar->codec_id),
       .width = display.width,
       .height = display.height,
       .frames = std::ssize(frames),
       .duration = timeline.Time(frames.size()),
       .capture = std::move(capture),
       .damage = scan.damage,
       .has_sound = sound.has_value(),
       .warnings = std::move(warnings)},
      {kIndexVersion, timeline.Pack(), packets.Pack(), sound ? sound->Pack() : ""},
      std::move(subtitles)};
}

}  // namespace viva
