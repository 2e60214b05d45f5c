#include "media/conversion.h"

#include <array>

extern "C" {
#include <libswscale/swscale.h>
}

namespace viva::av {

bool KnowsMatrix(AVColorSpace matrix) {
  constexpr std::array kKnown = {AVCOL_SPC_BT709,     AVCOL_SPC_FCC,       AVCOL_SPC_BT470BG,
                                 AVCOL_SPC_SMPTE170M, AVCOL_SPC_SMPTE240M, AVCOL_SPC_BT2020_NCL};
  return std::ranges::count(kKnown, matrix) > 0;
}

#if LIBSWSCALE_VERSION_MAJOR >= 9

int Convert(const AVFrame& source, AVFrame& target) {
  const auto free = [](SwsContext* scaler) { sws_free_context(&scaler); };
  thread_local const std::unique_ptr<SwsContext, decltype(free)> kScaler(sws_alloc_context());
  return kScaler ? sws_scale_frame(kScaler.get(), &target, &source) : AVERROR(ENOMEM);
}

#else  // Before FFmpeg 8, a scaler does not follow the frames by itself.

int Convert(const AVFrame& source, AVFrame& target) {
  thread_local std::unique_ptr<SwsContext, decltype(&sws_freeContext)> scaler(nullptr,
                                                                              sws_freeContext);
  scaler.reset(sws_getCachedContext(scaler.release(), source.width, source.height,
                                    static_cast<AVPixelFormat>(source.format), target.width,
                                    target.height, static_cast<AVPixelFormat>(target.format),
                                    SWS_BICUBIC, nullptr, nullptr, nullptr));
  if (!scaler) return AVERROR(ENOSYS);
  sws_setColorspaceDetails(scaler.get(), sws_getCoefficients(source.colorspace),
                           source.color_range == AVCOL_RANGE_JPEG,
                           sws_getCoefficients(target.colorspace),
                           target.color_range == AVCOL_RANGE_JPEG, 0, 1 << 16, 1 << 16);
  return sws_scale_frame(scaler.get(), &target, &source);
}

#endif

}  // namespace viva::av
