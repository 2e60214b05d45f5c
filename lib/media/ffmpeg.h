#pragma once

#include <algorithm>
#include <cstdarg>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavcodec/bsf.h>
#include <libavformat/avformat.h>
#include <libswresample/swresample.h>
}

// Owning pointers, errors and logging for FFmpeg. No other layer sees this header.

namespace viva::av {

struct Free {
  void operator()(AVBSFContext* filter) const { av_bsf_free(&filter); }
  void operator()(AVBufferRef* buffer) const { av_buffer_unref(&buffer); }
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVCodecParserContext* parser) const { av_parser_close(parser); }
  void operator()(AVFormatContext* format) const { avformat_close_input(&format); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(SwrContext* resampler) const { swr_free(&resampler); }
  void operator()(AVIOContext* io) const {
    av_free(io->buffer);
    avio_context_free(&io);
  }
};

template <typename T>
using Ptr = std::unique_ptr<T, Free>;

// Takes over what one of FFmpeg's allocating functions returned.
template <typename T>
Ptr<T> Own(T* allocated) {
  if (!allocated) throw std::bad_alloc();
  return Ptr<T>(allocated);
}

std::string ErrorText(int code);

// A media error, after the words in `context`, if FFmpeg's `code` is one.
absl::Status Check(int code, std::string_view context = "");

inline std::string_view Bytes(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline std::span<AVStream*> Streams(const AVFormatContext& format) {
  return {format.streams, format.nb_streams};
}

// Later times are nonsense, and a few of this size can be added without overflow.
inline constexpr std::int64_t kLatest = std::int64_t{1} << 56;

inline std::int64_t Microseconds(std::int64_t ticks, AVRational time_base) {
  return std::clamp(av_rescale_q(ticks, time_base, AV_TIME_BASE_Q), -kLatest, kLatest);
}

// While one exists, FFmpeg prints nothing on this thread. On other threads it logs as by default.
class QuietLog {
 public:
  QuietLog();
  QuietLog(const QuietLog&) = delete;
  QuietLog& operator=(const QuietLog&) = delete;
  ~QuietLog();

  // The first error that a demuxer logged, or "". It often says more than the code returned. A host
  // that sets its own log callback takes these away, so nothing may depend on them.
  const std::string& first_error() const { return first_error_; }

 private:
  static void OnLog(void* source, int level, const char* format, std::va_list arguments);

  QuietLog* outer_;
  std::string first_error_;
};

// Whether Convert knows this matrix for YUV.
bool KnowsMatrix(AVColorSpace matrix);

// Fills `target`, whose format, size and colours must be set, with padded pixels of its own.
// Returns FFmpeg's code.
int Convert(const AVFrame& source, AVFrame& target);

}  // namespace viva::av
