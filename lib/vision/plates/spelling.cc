#include "vision/plates/spelling.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "core/names.h"

namespace viva {
namespace {

// Greek and Cyrillic capitals, which plates take only from those that look Latin, and a few Latin
// letters that Unicode does not split into a letter and an accent.
constexpr std::u32string_view kForeignCapitals = U"ΑΒΕΖΗΙΚΜΝΟΡΤΥΧАВЕІКМНОРСТУХØĐŁ";
constexpr std::string_view kLatinCapitals = "ABEZHIKMNOPTYXABEIKMHOPCTYXODL";
static_assert(kForeignCapitals.size() == kLatinCapitals.size());

void AppendPlateCharacter(std::int32_t code, std::string& spelling) {
  const utf8proc_category_t category = utf8proc_category(code);
  if (category != UTF8PROC_CATEGORY_LU && category != UTF8PROC_CATEGORY_LL &&
      category != UTF8PROC_CATEGORY_LO && category != UTF8PROC_CATEGORY_ND)
    return;
  const std::int32_t capital = utf8proc_toupper(code);
  if (const std::size_t at = kForeignCapitals.find(static_cast<char32_t>(capital));
      at != std::u32string_view::npos) {
    spelling += kLatinCapitals[at];
    return;
  }
  std::array<utf8proc_uint8_t, 4> bytes{};
  spelling.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(capital, bytes.data()));
}

}  // namespace

std::string PlateSpelling(std::string_view text) {
  constexpr std::int32_t kFirstHangul = 0xac00;
  constexpr std::int32_t kLastHangul = 0xd7a3;
  std::string spelling;
  while (!text.empty()) {
    std::int32_t code = 0;
    TakeCharacter(text, code);
    if (code < 0) continue;
    // Unicode would split a Korean syllable into its sounds.
    if (code >= kFirstHangul && code <= kLastHangul) {
      AppendPlateCharacter(code, spelling);
      continue;
    }
    std::array<std::int32_t, 18> parts{};  // The longest decomposition in Unicode.
    int boundary = 0;
    const utf8proc_ssize_t count = utf8proc_decompose_char(
        code, parts.data(), parts.size(),
        static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT), &boundary);
    for (utf8proc_ssize_t i = 0; i < std::min(count, std::ssize(parts)); ++i)
      AppendPlateCharacter(parts.at(i), spelling);
  }
  return spelling;
}

bool IsPlateSpelling(std::string_view text) { return !text.empty() && PlateSpelling(text) == text; }

char LookAlikeOf(char character) {
  constexpr std::string_view kLetters = "ODQIZSGB";
  constexpr std::string_view kDigits = "00012568";
  const std::size_t at = kLetters.find(character);
  return at == std::string_view::npos ? character : kDigits[at];
}

std::string PlateKey(std::string_view text) {
  std::string key = PlateSpelling(text);
  std::ranges::transform(key, key.begin(), LookAlikeOf);
  return key;
}

}  // namespace viva
