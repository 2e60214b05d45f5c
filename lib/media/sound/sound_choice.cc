#include "media/sound/sound_choice.h"

#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>

#include "core/status.h"
#include "media/sound/channel_levels.h"
#include "media/sound/decoding.h"

namespace viva {
namespace {

using Stretch = SoundSampler::Stretch;

// How many stretches of a track are decoded at most. Those of a skimmed file must be fetched.
constexpr std::size_t kAllStretches = std::numeric_limits<std::size_t>::max();
constexpr std::size_t kStretchesForAWarning = 12;
constexpr std::size_t kFetchedOfOneTrack = 4;
constexpr std::size_t kFetchedOfSeveral = 9;

// To take the place of a track without sound, another must be 15 dB louder, and above -70 dB.
constexpr double kLouder = 30;
constexpr double kFaintest = 1e-7;

std::string_view TagOf(const AVStream& stream, const char* name) {
  const AVDictionaryEntry* tag = av_dict_get(stream.metadata, name, nullptr, 0);
  return tag ? tag->value : "";
}

// Decodes the samples of a scan's tracks.
class Listener {
 public:
  Listener(const ByteSource& source, PacketScan& scan) : source_(source), scan_(scan) {}

  absl::StatusOr<ChannelLevels> Measure(const AVStream& track, std::size_t most) const {
    ChannelLevels levels;
    const auto sampler = scan_.sound_samples.find(track.index);
    if (sampler == scan_.sound_samples.end()) return levels;
    const auto decoder = OpenSoundDecoder(*track.codecpar);
    if (!decoder.ok()) return levels;
    if (scan_.is_skimmed)
      most = scan_.sound_samples.size() == 1 ? kFetchedOfOneTrack : kFetchedOfSeveral;
    for (const Stretch* stretch : sampler->second.Choose(most)) {
      if (scan_.is_skimmed) RETURN_IF_ERROR(Fetch(*stretch));
      std::vector<av::Ptr<AVFrame>> frames;
      const auto keep = [&](av::Ptr<AVFrame> frame) { frames.push_back(std::move(frame)); };
      for (const av::Ptr<AVPacket>& packet : stretch->packets)
        DecodePacket(**decoder, packet.get(), keep);
      DecodePacket(**decoder, nullptr, keep);
      avcodec_flush_buffers(decoder->get());
      levels.AddStretch(frames);
      if (levels.IsPlainlyOrdinary()) break;
    }
    return levels;
  }

  // Whether two tracks that have been measured were encoded from the same sound.
  bool AreCopies(const AVStream& a, const AVStream& b) const {
    const auto likeliest = [&](const AVStream& track) -> const auto& {
      return scan_.sound_samples.at(track.index).Choose(kAllStretches).front()->packets;
    };
    const auto bytes = [](const av::Ptr<AVPacket>& packet) {
      return av::Bytes(packet->data, packet->size);
    };
    return std::ranges::equal(likeliest(a), likeliest(b), {}, bytes, bytes);
  }

 private:
  // A skim gives packets of zeros. In an MP4, the real bytes lie at each packet's offset.
  absl::Status Fetch(const Stretch& stretch) const {
    std::vector<ByteRange> ranges;
    for (const av::Ptr<AVPacket>& packet : stretch.packets)
      ranges.push_back({packet->pos, packet->pos + packet->size});
    if (std::ranges::any_of(ranges, [](const ByteRange& range) { return range.begin < 0; }))
      return absl::OkStatus();
    source_.WillRead(ranges);
    for (const av::Ptr<AVPacket>& packet : stretch.packets) {
      RETURN_IF_ERROR(av::Check(av_packet_make_writable(packet.get())));
      const std::span<char> bytes(reinterpret_cast<char*>(packet->data), packet->size);
      RETURN_IF_ERROR(source_.Read(packet->pos, bytes).status());
    }
    return absl::OkStatus();
  }

  const ByteSource& source_;
  PacketScan& scan_;
};

// Whether `other` may be a second source, as a microphone is beside a computer's own sound, and
// not the same programme in another language or encoding, or a commentary on it.
bool MayBeAnotherSource(const AVStream& taken, const AVStream& other) {
  constexpr int kExtra =
      AV_DISPOSITION_COMMENT | AV_DISPOSITION_VISUAL_IMPAIRED | AV_DISPOSITION_HEARING_IMPAIRED;
  const AVCodecParameters& a = *taken.codecpar;
  const AVCodecParameters& b = *other.codecpar;
  return a.codec_id == b.codec_id &&
         std::max(a.ch_layout.nb_channels, b.ch_layout.nb_channels) <= 2 &&
         TagOf(taken, "language") == TagOf(other, "language") && !(other.disposition & kExtra);
}

// In a file with several pictures, each is likely to have a track of its own.
bool HasSeveralPictures(const AVFormatContext& format) {
  return std::ranges::count_if(av::Streams(format),
                               [](const AVStream* stream) { return HoldsVideo(*stream); }) > 1;
}

std::string NameOf(const AVFormatContext& format, const AVStream& track) {
  const auto number = std::ranges::count_if(
      av::Streams(format).first(track.index + 1),
      [](const AVStream* stream) { return stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO; });
  return absl::StrCat("track ", number);
}

}  // namespace

absl::StatusOr<SoundChoice> ChooseSoundByListening(const ByteSource& source, Demuxer& demuxer,
                                                   PacketScan& scan) {
  if (scan.sound_samples.empty()) return SoundChoice();
  const av::QuietLog log;
  const Listener listener(source, scan);
  const std::span<AVStream* const> tracks = demuxer.sounds();
  std::size_t taken = 0;
  ASSIGN_OR_RETURN(ChannelLevels levels, listener.Measure(*tracks[0], kAllStretches));
  const double to_beat = std::max(kFaintest, kLouder * levels.Loudest());
  for (std::size_t i = 1; i < tracks.size() && !levels.HasSound(); ++i) {
    ASSIGN_OR_RETURN(ChannelLevels other, listener.Measure(*tracks[i], kAllStretches));
    if (other.Loudest() < to_beat || (!other.HasSound() && other.Loudest() <= levels.Loudest()))
      continue;
    levels = std::move(other);
    taken = i;
  }
  const AVStream& track = *tracks[taken];
  if (taken != 0) {
    demuxer.UseSound(taken);
    scan.sound = std::move(scan.other_sounds[track.index]);
  }

  SoundChoice choice{levels.Signs()};
  if (!levels.HasSound() || HasSeveralPictures(demuxer.format())) return choice;
  for (const AVStream* other : tracks.subspan(taken + 1)) {
    if (!MayBeAnotherSource(track, *other)) continue;
    ASSIGN_OR_RETURN(const ChannelLevels heard, listener.Measure(*other, kStretchesForAWarning));
    if (!heard.HasSound() || listener.AreCopies(track, *other)) continue;
    choice.warnings.push_back(
        absl::StrCat("its sound is taken from audio ", NameOf(demuxer.format(), track),
                     " alone, though ", NameOf(demuxer.format(), *other),
                     " has sound too; to hear that, make it the default track or mix the two"));
    break;
  }
  return choice;
}

}  // namespace viva
