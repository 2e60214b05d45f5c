#include "media/tracks/stream_survey.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

extern "C" {
#include <libavutil/avstring.h>
#include <libavutil/dovi_meta.h>
#include <libavutil/pixdesc.h>
}

namespace viva {
namespace {

std::string LowerCaseTag(const AVDictionary* tags, const char* name) {
  const AVDictionaryEntry* tag = av_dict_get(tags, name, nullptr, 0);
  return absl::AsciiStrToLower(tag ? tag->value : "");
}

bool IsAuxiliary(const AVStream& stream) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"alpha", "auxiliary", "cover", "depth", "disparity", "lrv", "matte", "preview", "proxy",
       "thumb", "thumbnail", "thumbnails"});
  for (const char* tag : {"title", "handler_name"}) {
    const std::string name = LowerCaseTag(stream.metadata, tag);
    for (const std::string_view word : absl::StrSplit(name, absl::ByAnyChar(" ._-()"))) {
      if (std::ranges::count(kWords, word) > 0) return true;
    }
  }
  // Dolby Vision may keep its enhancement layer in a stream of its own.
  const AVCodecParameters& codec = *stream.codecpar;
  const AVPacketSideData* dolby = av_packet_side_data_get(
      codec.coded_side_data, codec.nb_coded_side_data, AV_PKT_DATA_DOVI_CONF);
  if (dolby &&
      !reinterpret_cast<const AVDOVIDecoderConfigurationRecord*>(dolby->data)->bl_present_flag)
    return true;
  return stream.disposition & (AV_DISPOSITION_DEPENDENT | AV_DISPOSITION_TIMED_THUMBNAILS);
}

bool GuessesRate(const Demuxer& demuxer) {
  constexpr const char* kNeverStateIt =
      "mjpeg,mpjpeg,jpeg_pipe,png_pipe,bmp_pipe,j2k_pipe,ppm_pipe,pgm_pipe";
  constexpr const char* kMayStateIt = "h264,hevc,vvc,av1,obu,m4v";
  const char* format = demuxer.format().iformat->name;
  return av_match_list(format, kNeverStateIt, ',') > 0 ||
         (av_match_list(format, kMayStateIt, ',') > 0 &&
          demuxer.stream().codecpar->framerate.num <= 0);
}

}  // namespace

StreamSurvey SurveyStreams(const Demuxer& demuxer, const PacketScan& scan) {
  constexpr auto kImageBrands = std::to_array<std::string_view>(
      {"avif", "avis", "heic", "heix", "hevc", "hevx", "mif1", "msf1"});
  StreamSurvey survey{.indexed = demuxer.stream().index, .guesses_rate = GuessesRate(demuxer)};
  survey.is_image =
      std::ranges::count(kImageBrands, LowerCaseTag(demuxer.format().metadata, "major_brand")) > 0;
  for (const auto& [index, summary] : scan.video_summaries) {
    const AVStream& stream = *demuxer.format().streams[index];
    if (stream.disposition & AV_DISPOSITION_ATTACHED_PIC) continue;
    const AVCodecParameters& codec = *stream.codecpar;
    const AVPixFmtDescriptor* pixels =
        av_pix_fmt_desc_get(static_cast<AVPixelFormat>(codec.format));
    survey.videos.push_back(
        {.index = index,
         .area = std::int64_t{codec.width} * codec.height,
         .packets = summary.packets,
         .seconds = std::max(0.0, summary.latest - summary.earliest) * av_q2d(stream.time_base),
         .is_default = (stream.disposition & AV_DISPOSITION_DEFAULT) != 0,
         .is_grey = pixels && pixels->nb_components == 1 && !(pixels->flags & AV_PIX_FMT_FLAG_PAL),
         .is_auxiliary = IsAuxiliary(stream)});
  }
  return survey;
}

}  // namespace viva
