#include "media/jpeg.h"

#include <algorithm>
#include <cmath>

#include "core/status.h"
#include "media/ffmpeg.h"

extern "C" {
#include <libavutil/imgutils.h>
}

namespace viva {
namespace {

constexpr int kJpegQuantizer = 3;  // FFmpeg's scale runs from 2, the best, to 31.

absl::Status CheckJpegStep(int code) { return av::Check(code, "cannot make a JPEG: "); }

// Padded, since swscale reads past the end of a row.
absl::StatusOr<av::Ptr<AVFrame>> PaddedRgbFrame(const Image& image) {
  av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
  frame->format = AV_PIX_FMT_RGB24;
  frame->width = image.width;
  frame->height = image.height;
  frame->colorspace = AVCOL_SPC_RGB;
  frame->color_range = AVCOL_RANGE_JPEG;
  RETURN_IF_ERROR(CheckJpegStep(av_frame_get_buffer(frame.get(), 0)));
  av_image_copy_plane(frame->data[0], frame->linesize[0], image.rgb.get(), 3 * image.width,
                      3 * image.width, image.height);
  return frame;
}

}  // namespace

absl::StatusOr<std::string> EncodeJpeg(const Image& image, int max_side) {
  const av::QuietLog log;
  const AVCodec* codec = avcodec_find_encoder_by_name("mjpeg");
  if (!codec) return MediaError("this FFmpeg lacks the codec mjpeg");
  const double scale =
      std::min(1.0, static_cast<double>(max_side) / std::max(image.width, image.height));
  const auto scaled = [&](int side) {
    return std::max(1, static_cast<int>(std::lround(side * scale)));
  };

  const av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
  const av::Ptr<AVCodecContext> encoder = av::Own(avcodec_alloc_context3(codec));
  frame->format = encoder->pix_fmt = AV_PIX_FMT_YUVJ420P;
  frame->width = encoder->width = scaled(image.width);
  frame->height = encoder->height = scaled(image.height);
  frame->colorspace = encoder->colorspace = AVCOL_SPC_BT470BG;
  frame->color_range = encoder->color_range = AVCOL_RANGE_JPEG;
  ASSIGN_OR_RETURN(const av::Ptr<AVFrame> rgb, PaddedRgbFrame(image));
  RETURN_IF_ERROR(CheckJpegStep(av::Convert(*rgb, *frame)));

  frame->quality = encoder->global_quality = kJpegQuantizer * FF_QP2LAMBDA;
  encoder->flags |= AV_CODEC_FLAG_QSCALE | AV_CODEC_FLAG_BITEXACT;
  encoder->time_base = {1, 1};
  RETURN_IF_ERROR(CheckJpegStep(avcodec_open2(encoder.get(), codec, nullptr)));
  const av::Ptr<AVPacket> packet = av::Own(av_packet_alloc());
  RETURN_IF_ERROR(CheckJpegStep(avcodec_send_frame(encoder.get(), frame.get())));
  RETURN_IF_ERROR(CheckJpegStep(avcodec_receive_packet(encoder.get(), packet.get())));
  return std::string(av::Bytes(packet->data, packet->size));
}

}  // namespace viva
