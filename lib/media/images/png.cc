#include "media/images/png.h"

#include "core/status.h"
#include "media/ffmpeg.h"

namespace viva {

absl::StatusOr<std::string> EncodePng(const Image& image) {
  const auto check = [](int code) { return av::Check(code, "cannot make a PNG: "); };
  const av::QuietLog log;
  const AVCodec* codec = avcodec_find_encoder(AV_CODEC_ID_PNG);
  if (!codec) return MediaError("this FFmpeg lacks the codec png");
  const av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
  const av::Ptr<AVCodecContext> encoder = av::Own(avcodec_alloc_context3(codec));
  frame->format = encoder->pix_fmt = AV_PIX_FMT_RGB24;
  frame->width = encoder->width = image.width;
  frame->height = encoder->height = image.height;
  frame->data[0] = image.rgb.get();
  frame->linesize[0] = 3 * image.width;
  encoder->time_base = {1, 1};
  RETURN_IF_ERROR(check(avcodec_open2(encoder.get(), codec, nullptr)));
  const av::Ptr<AVPacket> packet = av::Own(av_packet_alloc());
  RETURN_IF_ERROR(check(avcodec_send_frame(encoder.get(), frame.get())));
  RETURN_IF_ERROR(check(avcodec_receive_packet(encoder.get(), packet.get())));
  return std::string(av::Bytes(packet->data, packet->size));
}

}  // namespace viva
