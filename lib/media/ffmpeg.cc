#include "media/ffmpeg.h"

#include <array>
#include <cstdio>
#include <mutex>
#include <utility>

#include "absl/strings/ascii.h"

namespace viva::av {
namespace {

thread_local QuietLog* innermost = nullptr;

}  // namespace

std::string ErrorText(int code) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  return av_make_error_string(text.data(), text.size(), code);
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
  if (level > AV_LOG_ERROR || !from_demuxer || !innermost->complaint_.empty()) return;
  std::array<char, 200> line{};
  std::vsnprintf(line.data(), line.size(), format, arguments);
  innermost->complaint_ = absl::StripAsciiWhitespace(line.data());
  std::erase_if(innermost->complaint_, [](char c) { return !absl::ascii_isprint(c); });
}

}  // namespace viva::av
