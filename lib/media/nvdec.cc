#include "media/nvdec.h"

#include "core/status.h"

extern "C" {
#include <libavutil/hwcontext.h>
}

namespace viva::nvdec {
namespace {

// FFmpeg would otherwise make a context of its own, whose memory the models could not read.
av::Ptr<AVBufferRef> OpenDevice(const Gpu& gpu) {
  AVDictionary* options = nullptr;
  av_dict_set(&options, "current_ctx", "1", 0);
  AVBufferRef* device = nullptr;
  gpu.Enter([&] {
       av_hwdevice_ctx_create(&device, AV_HWDEVICE_TYPE_CUDA, std::to_string(gpu.index()).c_str(),
                              options, 0);
     })
      .IgnoreError();
  av_dict_free(&options);
  return av::Ptr<AVBufferRef>(device);
}

}  // namespace

av::Ptr<AVCodecContext> NewDecoder(AVCodecID codec, const Gpu& gpu) {
  if (codec != AV_CODEC_ID_H264 && codec != AV_CODEC_ID_HEVC && codec != AV_CODEC_ID_VP9 &&
      codec != AV_CODEC_ID_AV1) {
    return nullptr;
  }
  // Only FFmpeg's own decoder, which has the codec's name, can hand its work to hardware.
  const AVCodec* own = avcodec_find_decoder_by_name(avcodec_get_name(codec));
  av::Ptr<AVBufferRef> device = own ? OpenDevice(gpu) : nullptr;
  if (!device) return nullptr;
  av::Ptr<AVCodecContext> decoder = av::Own(avcodec_alloc_context3(own));
  decoder->hw_device_ctx = device.release();
  return decoder;
}

bool MatchesCpu(const AVFrame& surface, const AVCodecContext& decoder) {
  const AVPixelFormat coded = decoder.sw_pix_fmt;
  // FFmpeg crops a surface only at the right and the bottom, and rounds an odd size up.
  return (coded == AV_PIX_FMT_YUV420P || coded == AV_PIX_FMT_YUVJ420P ||
          coded == AV_PIX_FMT_YUV420P10) &&
         surface.crop_left == 0 && surface.crop_top == 0 && decoder.width % 2 == 0 &&
         decoder.height % 2 == 0;
}

absl::StatusOr<av::Ptr<AVFrame>> Download(const AVFrame& surface) {
  const av::QuietLog log;
  const av::Ptr<AVFrame> copy = av::Own(av_frame_alloc());
  av::Ptr<AVFrame> planar = av::Own(av_frame_alloc());
  int code = av_hwframe_transfer_data(copy.get(), &surface, 0);
  if (code >= 0) code = av_frame_copy_props(copy.get(), &surface);
  if (code >= 0) code = av_frame_copy_props(planar.get(), &surface);
  // swscale takes interleaved chroma to RGB by another route, which rounds differently.
  planar->format = copy->format == AV_PIX_FMT_NV12 ? AV_PIX_FMT_YUV420P : AV_PIX_FMT_YUV420P10;
  planar->width = surface.width;
  planar->height = surface.height;
  if (code >= 0) code = av::Convert(*copy, *planar);
  if (code < 0) return MediaError("cannot copy a frame from the GPU: ", av::ErrorText(code));
  return planar;
}

}  // namespace viva::nvdec
