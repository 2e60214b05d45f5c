#include "media/display/container_tags.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "core/status.h"
#include "media/display/crop.h"
#include "media/display/image_tags.h"
#include "media/display/mxf_margins.h"
#include "media/display/tone_mapping.h"

namespace viva {
namespace {

constexpr std::int64_t kImageHeadBytes = 256 << 10;
constexpr std::int64_t kMxfHeadBytes = 1 << 20;

absl::StatusOr<std::string> HeadOf(const ByteSource& source, std::int64_t most_bytes) {
  std::string head(std::min(most_bytes, source.stamp().size), '\0');
  ASSIGN_OR_RETURN(const std::size_t count, source.Read(0, head));
  head.resize(count);
  return head;
}

// FFmpeg takes the ratio of an image's two print densities for the shape of its pixels.
absl::Status IgnorePrintDensity(AVStream& stream, const ByteSource& source) {
  constexpr double kMostStretch = 3;  // No video has pixels that are longer.
  const AVCodecID codec = stream.codecpar->codec_id;
  const double stretch = av_q2d(stream.codecpar->sample_aspect_ratio);
  if ((codec == AV_CODEC_ID_MJPEG || codec == AV_CODEC_ID_PNG || codec == AV_CODEC_ID_APNG) &&
      stretch != 1 && stretch <= kMostStretch && stretch >= 1 / kMostStretch) {
    ASSIGN_OR_RETURN(const std::string head, HeadOf(source, kImageHeadBytes));
    if (StatesPixelShape(codec, head)) return absl::OkStatus();
  }
  stream.sample_aspect_ratio = {1, 1};  // The stream's ratio overrules that of a frame.
  return absl::OkStatus();
}

// Makes the stream's margins refer to the size that it has now, where they referred to `stored`.
absl::Status SettleCrop(AVStream& stream, Size stored, bool is_mxf, const ByteSource& source) {
  AVCodecParameters& codec = *stream.codecpar;
  Margins margins = MarginsOf(codec);
  if (is_mxf) {
    ASSIGN_OR_RETURN(const std::string head, HeadOf(source, kMxfHeadBytes));
    margins = MxfMargins(head, stored);
  }
  if (margins == Margins() || codec.width <= 0 || codec.height <= 0) return absl::OkStatus();
  const auto [x, y, shown] = CropOf(stored, margins, {codec.width, codec.height});
  SetMargins(codec, {y, codec.height - y - shown.height, x, codec.width - x - shown.width});
  // MXF gives the shape of the display rectangle, which FFmpeg has taken for that of the whole.
  if (AVRational& pixel = stream.sample_aspect_ratio; is_mxf && pixel.num > 0)
    pixel = av_mul_q(av_mul_q(pixel, {codec.width, shown.width}), {shown.height, codec.height});
  return absl::OkStatus();
}

}  // namespace

bool IsImageFormat(const AVFormatContext& format) {
  const std::string_view name = format.iformat->name;
  return (name.ends_with("_pipe") && name != "gif_pipe") || name == "mjpeg" || name == "mpjpeg" ||
         name == "apng";
}

ContainerDisplayTags::ContainerDisplayTags(const AVFormatContext& format) {
  for (const AVStream* stream : av::Streams(format)) {
    const AVCodecParameters& codec = *stream->codecpar;
    streams_.push_back({{codec.width, codec.height},
                        codec.color_trc,
                        codec.color_primaries,
                        codec.color_space,
                        codec.color_range});
  }
}

absl::Status ContainerDisplayTags::Apply(AVFormatContext& format, const ByteSource& source) const {
  const bool is_mxf = std::string_view(format.iformat->name) == "mxf";
  for (std::size_t i = 0; i < streams_.size(); ++i) {
    AVStream& stream = *format.streams[i];
    AVCodecParameters& codec = *stream.codecpar;
    if (codec.codec_type != AVMEDIA_TYPE_VIDEO) continue;
    const Tags& tags = streams_[i];
    if (IsImageFormat(format)) RETURN_IF_ERROR(IgnorePrintDensity(stream, source));
    RETURN_IF_ERROR(SettleCrop(stream, tags.stored, is_mxf, source));
    if (!IsHdr(tags.transfer)) continue;
    codec.color_trc = tags.transfer;
    if (tags.primaries != AVCOL_PRI_UNSPECIFIED) codec.color_primaries = tags.primaries;
    if (tags.matrix != AVCOL_SPC_UNSPECIFIED) codec.color_space = tags.matrix;
    if (tags.range != AVCOL_RANGE_UNSPECIFIED) codec.color_range = tags.range;
  }
  return absl::OkStatus();
}

}  // namespace viva
