#include "media/subtitles/text_encoding.h"

#include <iconv.h>
#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/ucsdet.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <utility>

#include "core/status.h"

namespace viva {
namespace {

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

// ICU names a standard, where files are written in the Windows code page that extends it. It also
// looks only at the first 8,000 bytes, which need not have any of the extra characters.
constexpr auto kCodePages = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"ISO-8859-1", "windows-1252"},
    {"ISO-8859-8-I", "windows-1255"},
    {"ISO-8859-9", "windows-1254"},
    {"EUC-KR", "CP949"},
    {"Shift_JIS", "CP932"},
});

Converter OpenConverter(const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  return {reinterpret_cast<std::intptr_t>(converter) == -1 ? nullptr : converter, iconv_close};
}

// A search for an accented letter must also find one that was saved as a letter and an accent.
std::string Composed(const std::string& text) {
  UErrorCode error = U_ZERO_ERROR;
  std::string composed;
  icu::StringByteSink<std::string> sink(&composed);
  if (const icu::Normalizer2* composer = icu::Normalizer2::getNFCInstance(error))
    composer->normalizeUTF8(0, text, sink, nullptr, error);
  return error <= U_ZERO_ERROR ? composed : text;
}

}  // namespace

std::string DetectEncoding(std::string_view bytes) {
  // ICU is sure of UTF-8 only after four characters beyond ASCII, which English may not have.
  const std::string text = absl::StrCat(bytes, bytes, bytes, bytes);
  UErrorCode error = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&error));
  ucsdet_setText(detector.getAlias(), text.data(), static_cast<std::int32_t>(text.size()), &error);
  const UCharsetMatch* match = ucsdet_detect(detector.getAlias(), &error);
  if (!match) return "";
  const std::string_view name = ucsdet_getName(match, &error);
  for (const auto& [standard, code_page] : kCodePages) {
    if (name == standard) return std::string(code_page);
  }
  return std::string(name);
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
  return Composed(text);
}

}  // namespace viva
