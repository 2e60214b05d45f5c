#include "media/subtitles/text_encoding.h"

#include <iconv.h>
#include <uchardet.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <memory>

#include "core/status.h"

namespace viva {
namespace {

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

Converter OpenConverter(const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  return {reinterpret_cast<std::intptr_t>(converter) == -1 ? nullptr : converter, iconv_close};
}

}  // namespace

std::string DetectEncoding(std::string_view bytes) {
  // uchardet believes in UTF-8 only after six accents or the like, which English may not have.
  constexpr int kReadings = 6;
  const std::unique_ptr<uchardet, void (*)(uchardet_t)> detector(uchardet_new(), uchardet_delete);
  for (int i = 0; i < kReadings; ++i)
    uchardet_handle_data(detector.get(), bytes.data(), bytes.size());
  uchardet_data_end(detector.get());
  return uchardet_get_charset(detector.get());
}

bool IsEncoding(const std::string& encoding) { return OpenConverter(encoding) != nullptr; }

absl::StatusOr<std::string> DecodeText(std::string bytes, const std::string& encoding) {
  const Converter converter = OpenConverter(encoding);
  if (!converter) return MediaError("iconv cannot read ", encoding);
  std::string text(4 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv(converter.get(), &in, &in_left, &out, &out_left);
  // A file that is cut off within its last character loses just that.
  const bool failed = in_left > 0 && errno != EINVAL;
  iconv(converter.get(), nullptr, nullptr, &out, &out_left);
  text.resize(text.size() - out_left);
  if (failed) return MediaError("line ", std::ranges::count(text, '\n') + 1, " is not ", encoding);
  return text;
}

}  // namespace viva
