#include "media/subtitles/captions.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "media/subtitles/subtitles.h"

namespace viva {
namespace {

using namespace std::string_view_literals;

// What ATSC A/53 puts before the data. It is too long to occur in a picture by chance.
std::string_view MarkerFor(AVCodecID codec) {
  switch (codec) {
    case AV_CODEC_ID_MPEG2VIDEO: return "\0\0\1\xb2GA94\3"sv;
    case AV_CODEC_ID_H264:
    case AV_CODEC_ID_HEVC:
    case AV_CODEC_ID_AV1: return "\xb5\0\x31GA94\3"sv;
    default: return "";
  }
}

// Other triples are unused, padding, or CEA-708, which repeats the same captions.
bool IsCaption(std::string_view triple) {
  return (triple[0] & 0b110) == 0b100 && ((triple[1] | triple[2]) & 0x7f) != 0;
}

}  // namespace

std::string FindCaptionData(AVCodecID codec, const AVPacket& packet) {
  const std::string_view marker = MarkerFor(codec);
  std::string_view rest = av::Bytes(packet.data, packet.size);
  std::string data;
  while (!marker.empty()) {
    const void* found = memmem(rest.data(), rest.size(), marker.data(), marker.size());
    if (!found) break;
    rest.remove_prefix(static_cast<const char*>(found) - rest.data() + marker.size());
    // A flag and a count, a spare byte, and the triples.
    const std::size_t count = !rest.empty() && (rest[0] & 0x40) ? rest[0] & 0x1f : 0;
    for (std::size_t i = 0; i < count && 3 * i + 5 <= rest.size(); ++i) {
      if (const std::string_view triple = rest.substr(3 * i + 2, 3); IsCaption(triple))
        data += triple;
    }
  }
  return data;
}

bool CarriesCaptions(AVCodecID codec, const AVPacket& packet) {
  const std::string_view marker = MarkerFor(codec);
  return !marker.empty() && memmem(packet.data, packet.size, marker.data(), marker.size());
}

Cues DecodeCaptions(const absl::flat_hash_map<std::size_t, std::string>& data,
                    std::span<const ShownFrame> frames, const Timeline& timeline) {
  SubtitlePackets packets;
  for (std::size_t frame = 0; frame < frames.size(); ++frame) {
    const auto bytes = data.find(frames[frame].packet);
    if (bytes == data.end()) continue;
    AVPacket& packet = *packets.emplace_back(av::Own(av_packet_alloc()));
    if (av_new_packet(&packet, static_cast<int>(bytes->second.size())) < 0) throw std::bad_alloc();
    std::ranges::copy(bytes->second, packet.data);
    packet.pts = MillisecondOf(timeline.Time(frame));
  }
  if (packets.empty()) return {};
  packets.back()->duration = MillisecondOf(timeline.Time(frames.size())) - packets.back()->pts;
  const AVCodecParameters codec{.codec_type = AVMEDIA_TYPE_SUBTITLE,
                                .codec_id = AV_CODEC_ID_EIA_608};
  return DecodeSubtitles(codec, packets, {1, 1000});
}

}  // namespace viva
