#include "media/ffmpeg.h"

#include <array>
#include <cstdio>
#include <mutex>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/status.h"

extern "C" {
#include <libswscale/swscale.h>
}

namespace viva::av {
namespace {

thread_local QuietLog* innermost = nullptr;

}  // namespace

std::string ErrorText(int code) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  return av_make_error_string(text.data(), text.size(), code);
}

absl::Status Check(int code, std::string_view context) {
  return code < 0 ? MediaError(context, ErrorText(code)) : absl::OkStatus();
}

QuietLog::QuietLog() : outer_(std::exchange(innermost, this)) {
  static std::once_flag once;
  std::call_once(once, av_log_set_callback, OnLog);
}

QuietLog::~QuietLog() { innermost = outer_; }

void QuietLog::OnLog(void* source, int level, const char* format, std::va_list arguments) {
  if (!innermost) {
    av_log_default_callback(source, level, format, arguments);
    return;
  }
  const bool from_demuxer = source && *static_cast<const AVClass**>(source) == avformat_get_class();
  if (level > AV_LOG_ERROR || !from_demuxer || !innermost->first_error_.empty()) return;
  std::array<char, 200> line{};
  std::vsnprintf(line.data(), line.size(), format, arguments);
  innermost->first_error_ = absl::StripAsciiWhitespace(line.data());
  std::erase_if(innermost->first_error_, [](char c) { return !absl::ascii_isprint(c); });
}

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
