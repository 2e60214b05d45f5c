#include "media/sound/sound_alone.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <utility>

#include "core/sound_rows.h"
#include "core/status.h"
#include "media/packet_reader.h"
#include "media/sound/decoding.h"

namespace viva {
namespace {

// Times are in microseconds.
constexpr std::int64_t kLongestSoundJump = 10'000'000;
// A file's times are untrusted, and these bound the memory that its rows take.
constexpr std::int64_t kMostHours = 1000;
constexpr std::int64_t kMostFrames = std::int64_t{1} << 26;

constexpr std::int64_t kFramesAGop = 256;  // So that threads can share the rows.

class NoFrameReader final : public FrameReader {
 public:
  void Plan(std::vector<std::uint32_t> /*frames*/) override {}
  absl::StatusOr<Decoded> Next() override { return Decoded(); }
  Work TakeWork() override { return {}; }
};

struct TimedPackets {
  PacketIndex index;  // Its times are the container's, but they carry on where those jump.
  std::int64_t end = 0;
};

TimedPackets TimePackets(const Demuxer& demuxer, std::span<const SoundPacket> packets) {
  const AVStream& stream = *demuxer.sound();
  // Only a broadcast's clock jumps ahead. In any other file, that is a pause in the sound.
  const bool jumps_ahead = (demuxer.format().iformat->flags & AVFMT_TS_DISCONT) != 0;
  TimedPackets timed{{.stream = stream.index}, -av::kLatest};
  PacketIndex& index = timed.index;
  std::int64_t shift = 0;
  std::int64_t next = 0;
  for (std::size_t i = 0; i < packets.size(); ++i) {
    const SoundPacket& packet = packets[i];
    std::int64_t time = next;
    if (packet.pts != AV_NOPTS_VALUE) {
      const std::int64_t own = av::Microseconds(packet.pts, stream.time_base);
      // A time that the next packet does not confirm is damaged, and is no pause.
      const bool may_pause =
          !jumps_ahead && i + 1 < packets.size() && packets[i + 1].pts >= packet.pts;
      if (!index.frames.empty() && (own + shift < index.frames.back() - kMostSoundJitter ||
                                    (!may_pause && own + shift > next + kLongestSoundJump))) {
        shift = next - own;
      }
      time = std::clamp(own + shift, -av::kLatest, av::kLatest);
    }
    std::int64_t length = av::Microseconds(packet.duration, stream.time_base);
    if (length <= 0) length = index.frames.empty() ? 0 : time - index.frames.back();
    next = std::clamp(time + length, -av::kLatest, av::kLatest);
    const std::int64_t padding =
        av::Microseconds(packet.padding, {1, std::max(1, stream.codecpar->sample_rate)});
    if (padding + 1 < length || index.frames.empty())  // Both are rounded.
      timed.end = std::max(timed.end, next - padding);

    if (index.sizes.size() % kSoundPacketsAKey == 0) index.keys.push_back(std::ssize(index.sizes));
    index.offsets.push_back(packet.offset);
    index.sizes.push_back(packet.size);
    index.timestamps.push_back(packet.pts);
    index.frames.push_back(time);
  }
  return timed;
}

// Containers, encoders and decoders all drop samples at the start, so only decoding tells when the
// first one is. Each frame's time may be rounded, and their median is what DecodeSound goes by.
absl::StatusOr<std::int64_t> TimeOfFirstSample(const std::shared_ptr<const ByteSource>& source,
                                               const PacketIndex& index) {
  constexpr std::size_t kFramesAsked = 128;
  constexpr std::int64_t kMostPackets = 1024;
  ASSIGN_OR_RETURN(PacketReader packets, PacketReader::Open(source, index, Demuxer::Track::kSound));
  ASSIGN_OR_RETURN(const auto decoder, OpenSoundDecoder(*packets.stream().codecpar));
  std::vector<std::int64_t> starts;
  std::int64_t samples = 0;
  const auto note = [&](const av::Ptr<AVFrame>& frame) {
    if (frame->pts != AV_NOPTS_VALUE && frame->sample_rate > 0)
      starts.push_back(frame->pts - av_rescale(samples, AV_TIME_BASE, frame->sample_rate));
    samples += frame->nb_samples;
  };
  CodecSettings settings = packets.first_settings();
  const std::int64_t count = std::min(kMostPackets, std::ssize(index.frames));
  for (std::int64_t i = 0; i < count && starts.size() < kFramesAsked; ++i) {
    ASSIGN_OR_RETURN(AVPacket* const packet, packets.Read(i, settings));
    if (!packet) break;
    packet->pts = index.frames[i];
    packet->dts = AV_NOPTS_VALUE;
    packet->duration = 0;
    DecodePacket(*decoder, packet, note);
  }
  DecodePacket(*decoder, nullptr, note);
  // An edit list may hide more packets than were tried, and the container then has the time.
  const AVStream& stream = packets.stream();
  if (starts.empty() && count < std::ssize(index.frames) && index.frames[count] < 0 &&
      stream.start_time != AV_NOPTS_VALUE) {
    return av::Microseconds(stream.start_time, stream.time_base);
  }
  if (starts.empty()) return MediaError("its sound cannot be decoded: it is damaged or encrypted");
  std::erase_if(starts, [first = starts[0]](std::int64_t start) {
    return std::abs(start - first) > kMostSoundJitter;
  });
  std::ranges::sort(starts);
  return starts[starts.size() / 2];
}

}  // namespace

absl::StatusOr<IndexedSound> IndexSoundAlone(const std::shared_ptr<const ByteSource>& source,
                                             const Demuxer& demuxer, const PacketScan& scan,
                                             SoundChoice choice) {
  const av::QuietLog log;
  if (scan.sound.empty())
    return MediaError("it has no picture and no sound", scan.damage.empty() ? "" : ": ",
                      scan.damage);
  auto [sound, end] = TimePackets(demuxer, scan.sound);
  ASSIGN_OR_RETURN(const std::int64_t origin, TimeOfFirstSample(source, sound));
  for (std::int64_t& time : sound.frames) time -= origin;
  sound.channel_signs = std::move(choice.channel_signs);
  const std::int64_t length = std::max<std::int64_t>(end - origin, 1);
  if (length > kMostHours * 3600 * AV_TIME_BASE)
    return MediaError("its sound lasts over ", kMostHours, " hours, or its times are damaged");
  // MPEG-PS and FLV name a stream only with its first packet.
  if (std::ranges::any_of(av::Streams(demuxer.format()),
                          [](const AVStream* stream) { return HoldsVideo(*stream); })) {
    choice.warnings.emplace_back("its picture begins too late to be found; only its sound is read");
  }

  const Timeline timeline{.tick_den = AV_TIME_BASE, .ticks = {0, length}, .keyframes = {0}};
  const PacketIndex picture{
      .offsets = {-1}, .sizes = {0}, .timestamps = {AV_NOPTS_VALUE}, .frames = {0}, .keys = {0}};
  Segment segment{.codec = avcodec_get_name(demuxer.sound()->codecpar->codec_id),
                  .duration = timeline.Time(1),
                  .damage = scan.damage,
                  .has_sound = true,
                  .warnings = std::move(choice.warnings)};
  segment.frames = FramesOfSound(segment.duration, kDefaultSoundFps);
  return IndexedSound{
      {std::move(segment), {kIndexVersion, timeline.Pack(), picture.Pack(), sound.Pack()}}, origin};
}

absl::StatusOr<Timeline> TimelineOfSound(const Segment& segment, double fps) {
  if (segment.frames > kMostFrames) {
    return MediaError("its sound would have over ", kMostFrames,
                      " rows; ingest it into a table with a lower fps");
  }
  // A tick is about a microsecond, and divides a frame evenly, so that no time is rounded.
  const std::int64_t numerator = std::max(1, av_d2q(fps, AV_TIME_BASE).num);
  const std::int64_t ticks_a_second = (AV_TIME_BASE + numerator - 1) / numerator * numerator;
  const auto tick_at = [&](double seconds) {
    return std::llround(seconds * static_cast<double>(ticks_a_second));
  };
  Timeline timeline{.tick_den = static_cast<std::int32_t>(ticks_a_second)};
  timeline.ticks.reserve(segment.frames + 1);
  for (std::int64_t frame = 0; frame < segment.frames; ++frame) {
    if (frame % kFramesAGop == 0) timeline.keyframes.push_back(frame);
    timeline.ticks.push_back(tick_at(static_cast<double>(frame) / fps));
  }
  timeline.ticks.push_back(
      std::max<std::int64_t>(timeline.ticks.back() + 1, tick_at(segment.duration)));
  return timeline;
}

std::vector<std::uint32_t> PacketsHeardAtFrames(const Segment& segment, const PacketIndex& sound) {
  const double step = segment.duration * AV_TIME_BASE / static_cast<double>(segment.frames);
  std::vector<std::uint32_t> packets(segment.frames);
  std::uint32_t packet = 0;
  for (std::size_t frame = 0; frame < packets.size(); ++frame) {
    const std::int64_t time = std::llround(static_cast<double>(frame) * step);
    while (packet + 1 < sound.frames.size() && sound.frames[packet + 1] <= time) ++packet;
    packets[frame] = packet;
  }
  return packets;
}

OpenSegment OpenNoFrames() {
  return OpenSegment([](const Gpu*) { return std::make_unique<NoFrameReader>(); });
}

}  // namespace viva
