#include "files/sidecar_names.h"

#include <unicode/bytestream.h>
#include <unicode/locid.h>
#include <unicode/normalizer2.h>

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace viva {
namespace {

constexpr std::string_view kTagSeparators = "._- ()[]";

std::vector<std::string_view> WordsOf(std::string_view tags) {
  return absl::StrSplit(tags, absl::ByAnyChar(kTagSeparators), absl::SkipEmpty());
}

bool IsNumber(std::string_view word) { return std::ranges::all_of(word, absl::ascii_isdigit); }

absl::flat_hash_set<std::string> LanguageNames() {
  // Matroska's tools write these bibliographic codes, which ICU does not list.
  absl::flat_hash_set<std::string> names = {"chi", "cze", "dut", "fre", "ger", "gre", "per", "rum"};
  for (const char* const* code = icu::Locale::getISOLanguages(); *code; ++code) {
    const icu::Locale language(*code);
    icu::UnicodeString shown;
    std::string name;
    language.getDisplayLanguage(icu::Locale::getEnglish(), shown).toUTF8String(name);
    names.insert({std::string(*code), std::string(language.getISO3Language()), FoldName(name)});
  }
  return names;
}

}  // namespace

std::string FoldName(std::string_view name) {
  UErrorCode error = U_ZERO_ERROR;
  std::string folded;
  icu::StringByteSink<std::string> sink(&folded);
  if (const icu::Normalizer2* folder = icu::Normalizer2::getNFKCCasefoldInstance(error))
    folder->normalizeUTF8(0, name, sink, nullptr, error);
  return error <= U_ZERO_ERROR ? folded : std::string(name);
}

bool SeparatesTags(char character) { return absl::StrContains(kTagSeparators, character); }

bool AreTags(std::string_view suffix) {
  return suffix.empty() || suffix[0] == '.' ||
         (SeparatesTags(suffix[0]) && !std::ranges::all_of(WordsOf(suffix), IsNumber));
}

bool NamesLanguage(std::string_view name) {
  static const absl::flat_hash_set<std::string> kLanguages = LanguageNames();
  std::vector<std::string_view> words = WordsOf(name);
  std::erase_if(words, [](std::string_view word) {
    return IsNumber(word) || word == "forced" || word == "sdh" || word == "cc";
  });
  // A second word may be a region, or "simplified".
  return !words.empty() && words.size() <= 2 && kLanguages.contains(words[0]);
}

std::tuple<bool, bool, bool, bool> RankOfTags(std::string_view tags, bool is_apart) {
  const std::vector<std::string_view> words = WordsOf(tags);
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) != 0; };
  // Forced subtitles show only what is said in another language.
  return {has("forced"), is_apart, !tags.empty(), !(has("en") || has("eng") || has("english"))};
}

}  // namespace viva
