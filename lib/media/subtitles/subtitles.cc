#include "media/subtitles/subtitles.h"

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/str_split.h"
#include "media/subtitles/plain_text.h"

namespace viva {
namespace {

// How many fields of a dialogue come before its text. A script may declare its own, of which FFmpeg
// takes out the two times and puts a number in front.
int FieldsBeforeText(const AVCodecParameters& codec) {
  constexpr int kUsual = 8;
  const std::string_view script = av::Bytes(codec.extradata, codec.extradata_size);
  const std::size_t start = script.find("Format:", script.find("[Events]"));
  if (codec.codec_id != AV_CODEC_ID_ASS || start == std::string_view::npos) return kUsual;
  const std::string_view format = script.substr(start, script.find('\n', start) - start);
  return std::max(static_cast<int>(std::ranges::count(format, ',')) - 1, 0);
}

class Decoder {
 public:
  // Closed captions come in two `field`s, each with a language of its own.
  Decoder(const AVCodecParameters& parameters, int field)
      : fields_before_text_(FieldsBeforeText(parameters)) {
    const AVCodec* codec = avcodec_find_decoder(parameters.codec_id);
    context_ = av::Own(avcodec_alloc_context3(codec));
    context_->pkt_timebase = {1, 1000};
    AVDictionary* options = nullptr;
    av_dict_set_int(&options, "data_field", field, 0);
    if (avcodec_parameters_to_context(context_.get(), &parameters) < 0 ||
        avcodec_open2(context_.get(), codec, &options) < 0) {
      context_.reset();
    }
    av_dict_free(&options);
  }

  void Add(std::span<const std::uint8_t> bytes, std::int64_t start, std::int64_t end) {
    av_packet_unref(packet_.get());
    if (!context_ || av_new_packet(packet_.get(), static_cast<int>(bytes.size())) < 0) return;
    std::ranges::copy(bytes, packet_->data);
    packet_->pts = start;
    packet_->duration = end - start;

    AVSubtitle subtitle{};
    int complete = 0;
    if (avcodec_decode_subtitle2(context_.get(), &subtitle, &complete, packet_.get()) >= 0 &&
        complete) {
      Keep(subtitle);
    }
    avsubtitle_free(&subtitle);
  }

  Cues Finish() && {
    std::ranges::stable_sort(cues_, {}, &Cue::start);
    return std::move(cues_);
  }

 private:
  void Keep(const AVSubtitle& subtitle) {
    const std::int64_t time = subtitle.pts / 1000;
    for (const AVSubtitleRect* part : std::span(subtitle.rects, subtitle.num_rects)) {
      const std::vector<std::string_view> fields =
          absl::StrSplit(part->ass ? part->ass : "", absl::MaxSplits(',', fields_before_text_));
      Cue cue{time + subtitle.start_display_time, time + subtitle.end_display_time,
              PlainText(fields.back(), context_->codec_id == AV_CODEC_ID_ASS)};
      const bool has_end = subtitle.end_display_time < std::numeric_limits<std::int32_t>::max();
      if (has_end && cue.start < cue.end && !cue.text.empty()) cues_.push_back(std::move(cue));
    }
  }

  int fields_before_text_;
  av::Ptr<AVCodecContext> context_;
  av::Ptr<AVPacket> packet_ = av::Own(av_packet_alloc());
  Cues cues_;
};

}  // namespace

bool HoldsText(const AVStream& stream) {
  const AVCodecDescriptor* codec = avcodec_descriptor_get(stream.codecpar->codec_id);
  return codec && (codec->props & AV_CODEC_PROP_TEXT_SUB) && avcodec_find_decoder(codec->id);
}

Cues DecodeSubtitles(const AVCodecParameters& codec, const SubtitlePackets& packets,
                     AVRational time_base, std::int64_t origin) {
  const av::QuietLog log;
  const auto milliseconds = [&](std::int64_t ticks) {
    return av_rescale(av::Microseconds(ticks, time_base) - origin, 1, 1000);
  };
  const bool captions = codec.codec_id == AV_CODEC_ID_EIA_608;
  Cues cues;
  for (int field = 0; field <= int{captions} && cues.empty(); ++field) {
    Decoder decoder(codec, field);
    std::int64_t end = 0;
    for (std::size_t i = 0; i < packets.size(); ++i) {
      const AVPacket& packet = *packets[i];
      if (packet.pts == AV_NOPTS_VALUE) continue;
      // A cue without an end lasts until the next.
      const bool is_open = packet.duration <= 0 && i + 1 < packets.size();
      end = milliseconds(is_open ? packets[i + 1]->pts : av_sat_add64(packet.pts, packet.duration));
      decoder.Add(std::span(packet.data, packet.size), milliseconds(packet.pts), end);
    }
    // A caption comes out when it leaves the screen, so the last needs the screen erased.
    constexpr auto kErase = std::to_array<std::uint8_t>({0xfc, 0x94, 0x2c, 0xfd, 0x15, 0x2c});
    if (captions) decoder.Add(kErase, end, end);
    cues = std::move(decoder).Finish();
  }
  return cues;
}

}  // namespace viva
