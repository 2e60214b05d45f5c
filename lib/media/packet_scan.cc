#include "media/packet_scan.h"

#include <algorithm>
#include <span>
#include <string_view>

#include "absl/strings/str_format.h"
#include "core/status.h"
#include "media/parameter_sets.h"
#include "media/subtitles/captions.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace viva {
namespace {

// VP8 and VP9 can have packets that only fill a reference buffer.
bool ShowsFrame(AVCodecID codec, std::span<const std::uint8_t> data) {
  if (codec == AV_CODEC_ID_VP8) return data[0] & 0x10;
  const bool superframe = (data.back() & 0xe0) == 0xc0;
  if (codec != AV_CODEC_ID_VP9 || superframe) return true;
  // After the marker and the profile, which in profile 3 has a spare bit, come
  // show_existing_frame, frame_type and show_frame.
  const int flags = (data[0] & 0x30) == 0x30 ? data[0] << 1 : data[0];
  return flags & 0b1010;
}

// Reads frames' headers, for the codecs that reorder frames.
class HeaderReader {
 public:
  explicit HeaderReader(const AVCodecParameters& codec)
      : context_(av::Own(avcodec_alloc_context3(nullptr))), parameter_sets_(codec) {
    switch (codec.codec_id) {
      case AV_CODEC_ID_H264:
      case AV_CODEC_ID_HEVC:
      case AV_CODEC_ID_MPEG1VIDEO:
      case AV_CODEC_ID_MPEG2VIDEO:
      case AV_CODEC_ID_MPEG4: parser_.reset(av_parser_init(codec.codec_id)); break;
      default: break;
    }
    if (parser_) parser_->flags |= PARSER_FLAG_COMPLETE_FRAMES;
    avcodec_parameters_to_context(context_.get(), &codec);
  }

  void Describe(const AVPacket& packet, ScannedPacket& scanned) {
    scanned.needs_earlier_key = !parameter_sets_.CanStartAt(packet) && scanned.is_key;
    if (!parser_) return;
    std::uint8_t* data = nullptr;
    int size = 0;
    av_parser_parse2(parser_.get(), context_.get(), &data, &size, packet.data, packet.size,
                     packet.pts, packet.dts, packet.pos);
    scanned.is_b_frame = parser_->pict_type == AV_PICTURE_TYPE_B;
    scanned.picture_order = parser_->output_picture_number;
    // Broadcast H.264 may give each field a packet; the frame belongs to the first.
    const bool is_field = context_->codec_id == AV_CODEC_ID_H264 &&
                          (parser_->picture_structure == AV_PICTURE_STRUCTURE_TOP_FIELD ||
                           parser_->picture_structure == AV_PICTURE_STRUCTURE_BOTTOM_FIELD);
    if (is_field && awaits_field_ && !scanned.is_key) scanned.is_shown = false;
    awaits_field_ = is_field && scanned.is_shown;
  }

 private:
  av::Ptr<AVCodecContext> context_;
  av::Ptr<AVCodecParserContext> parser_;
  ParameterSets parameter_sets_;
  bool awaits_field_ = false;
};

// Completes the scan's last packet.
void LookInto(const AVPacket& packet, AVCodecID codec, HeaderReader& headers, PacketScan& scan) {
  const std::size_t number = scan.packets.size() - 1;
  ScannedPacket& scanned = scan.packets.back();
  if (!scan.first_keyframe || (scanned.is_key && !(scan.first_keyframe->flags & AV_PKT_FLAG_KEY)))
    scan.first_keyframe = av::Own(av_packet_clone(&packet));
  const bool is_shown = scanned.is_shown &= ShowsFrame(codec, std::span(packet.data, packet.size));
  headers.Describe(packet, scanned);
  scan.stamps.Read(codec, packet, number);
  if (!CarriesCaptions(codec, packet)) return;
  scan.carries_captions = true;
  const bool is_second_field = is_shown && !scanned.is_shown;
  if (const std::string data = FindCaptionData(codec, packet); !data.empty())
    scan.caption_data[number - is_second_field] += data;
}

void CountVideoPacket(const AVPacket& packet, PacketScan& scan) {
  PacketSummary& summary = scan.video_summaries[packet.stream_index];
  ++summary.packets;
  if (const std::int64_t time = std::max(packet.pts, packet.dts); time != AV_NOPTS_VALUE) {
    summary.earliest = std::min(summary.earliest, static_cast<double>(time));
    summary.latest = std::max(summary.latest, static_cast<double>(time));
  }
}

void KeepSound(const Demuxer& demuxer, const AVStream& stream, const AVPacket& packet,
               PacketScan& scan) {
  std::size_t size = 0;
  const std::uint8_t* skipped = av_packet_get_side_data(&packet, AV_PKT_DATA_SKIP_SAMPLES, &size);
  (&stream == demuxer.sound() ? scan.sound : scan.other_sounds[stream.index])
      .push_back({packet.pos, packet.size, packet.pts, packet.duration, scan.packets.size(),
                  skipped && size >= 8 ? AV_RL32(skipped + 4) : 0});
  const std::size_t tracks = demuxer.sounds().size();
  if (tracks > 1 || stream.codecpar->ch_layout.nb_channels != 1)
    scan.sound_samples.try_emplace(stream.index, stream, tracks).first->second.Add(packet);
}

void KeepOther(const Demuxer& demuxer, const AVPacket& packet, PacketScan& scan) {
  const AVStream* stream = demuxer.format().streams[packet.stream_index];
  if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO) CountVideoPacket(packet, scan);
  if (std::ranges::count(demuxer.sounds(), stream) > 0) {
    KeepSound(demuxer, *stream, packet, scan);
  } else if (HoldsText(*stream)) {
    scan.text_tracks[stream->index].push_back(av::Own(av_packet_clone(&packet)));
  }
}

// Whether the last packet begins another transport stream. The break in the packets' counter makes
// FFmpeg take one of the two packets before it for incomplete.
bool RestartsClock(const Demuxer& demuxer, std::span<const ScannedPacket> packets) {
  const ScannedPacket& last = packets.back();
  const std::int64_t before = packets[packets.size() - 2].dts;
  if (std::string_view(demuxer.format().iformat->name) != "mpegts" || !last.is_key ||
      last.dts == AV_NOPTS_VALUE || before == AV_NOPTS_VALUE)
    return false;
  constexpr std::int64_t kLongestGap = std::int64_t{10} * 90'000;  // MPEG-TS counts at 90 kHz.
  return last.dts < before || last.dts > before + kLongestGap;
}

// Says so if the file holds less than its header promises.
std::string FindTruncation(const Demuxer& demuxer) {
  AVStream& stream = demuxer.stream();
  const AVFormatContext& format = demuxer.format();
  const AVIndexEntry* last =
      avformat_index_get_entry(&stream, avformat_index_get_entries_count(&stream) - 1);
  if (demuxer.broke_off() || (last && last->pos + last->size > avio_size(format.pb))) {
    return "it is cut off before its end";
  }
  const std::string_view name = format.iformat->name;
  double promised = 0;
  if (name == "avi") promised = static_cast<double>(stream.nb_frames) * av_q2d(stream.time_base);
  if ((name.starts_with("matroska") || name == "flac") &&
      format.duration_estimation_method == AVFMT_DURATION_FROM_STREAM) {
    promised = static_cast<double>(format.duration) / AV_TIME_BASE;
  }
  constexpr double kSlack = 0.25;  // Muxers round, and may count audio padding.
  if (promised <= demuxer.seconds_seen() + kSlack) return "";
  return absl::StrFormat("it is cut off after %.2f of %.2f seconds", demuxer.seconds_seen(),
                         promised);
}

}  // namespace

absl::StatusOr<PacketScan> ScanPackets(Demuxer& demuxer, const std::stop_token& stop,
                                       ScanOptions options) {
  const av::QuietLog log;
  const AVCodecParameters& codec = *demuxer.stream().codecpar;
  HeaderReader headers(codec);
  const av::Ptr<AVPacket> packet = av::Own(av_packet_alloc());
  PacketScan scan;
  int corrupt = 0;
  std::size_t last_corrupt = 0;  // Counted from 1.
  bool ends_corrupt = false;
  const std::function on_other = [&](const AVPacket& other) { KeepOther(demuxer, other, scan); };
  while (scan.packets.size() < options.most_packets) {
    if (stop.stop_requested()) return Stopped();
    ASSIGN_OR_RETURN(const bool more, demuxer.Read(*packet, on_other));
    if (!more) break;
    CountVideoPacket(*packet, scan);
    // Edit lists hide frames that others are predicted from.
    scan.packets.push_back({.offset = packet->pos,
                            .size = packet->size,
                            .pts = packet->pts,
                            .dts = packet->dts,
                            .duration = packet->duration,
                            .is_key = (packet->flags & AV_PKT_FLAG_KEY) != 0,
                            .is_shown = !(packet->flags & AV_PKT_FLAG_DISCARD)});
    if (!demuxer.has_picture()) {
      on_other(*packet);
    } else if (options.reads_headers) {
      LookInto(*packet, codec.codec_id, headers, scan);
    }
    if (corrupt > 0 && scan.packets.size() <= last_corrupt + 2 &&
        RestartsClock(demuxer, scan.packets)) {
      --corrupt;
      last_corrupt = 0;
    }
    ends_corrupt = packet->flags & AV_PKT_FLAG_CORRUPT;
    corrupt += ends_corrupt;
    if (ends_corrupt) last_corrupt = scan.packets.size();
  }
  if (ends_corrupt) scan.packets.pop_back();  // Only part of it is there.
  scan.damage = FindTruncation(demuxer);
  if (scan.damage.empty() && corrupt > 0)
    scan.damage = absl::StrCat(corrupt, " of its packets are incomplete");
  if (scan.damage.empty()) scan.damage = log.first_error();
  return scan;
}

}  // namespace viva
