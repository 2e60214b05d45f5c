#include "functions/models/sentences.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/names.h"

namespace viva {
namespace {

// In milliseconds.
constexpr std::int64_t kLongestPause = 2'000;
constexpr std::int64_t kLongestSentence = 20'000;
constexpr std::int64_t kLongestRoll = 100;

constexpr std::size_t kMostRollingLines = 4;

using Marks = std::span<const std::string_view>;
constexpr auto kStops = std::to_array<std::string_view>({".", "!", "?", "…", "؟", "।"});
constexpr auto kUnspacedStops = std::to_array<std::string_view>({"。", "！", "？"});
constexpr auto kEllipses = std::to_array<std::string_view>({"...", "…"});
constexpr auto kClosers =
    std::to_array<std::string_view>({"\"", "'", ")", "]", "”", "“", "’", "»", "«", "」", "』"});
constexpr auto kDashes = std::to_array<std::string_view>({"-", "–", "—"});
constexpr auto kTitles = std::to_array<std::string_view>(
    {"mr",  "mrs", "ms",  "dr",  "prof", "st",  "mt", "sen", "rep", "gov",
     "gen", "lt",  "col", "sgt", "capt", "rev", "jr", "sr",  "sra", "vs"});

bool StartsWithAny(std::string_view text, Marks marks) {
  return std::ranges::any_of(marks, [&](std::string_view mark) { return text.starts_with(mark); });
}

bool EndsWithAny(std::string_view text, Marks marks) {
  return std::ranges::any_of(marks, [&](std::string_view mark) { return text.ends_with(mark); });
}

struct Word {
  std::string_view text;
  std::int64_t start = 0;
  std::int64_t end = 0;
  bool starts_line = false;
  bool starts_cue = false;
  bool is_noise = false;  // The word's cue only describes a sound: "[applause]".
};

// Chinese and Japanese have no spaces, so there a word ends with its sentence.
std::size_t EndOfWord(std::string_view text, std::size_t end) {
  for (bool stopped = false; end < text.size() && text[end] != ' ' && text[end] != '\n'; ++end) {
    if (absl::ascii_isascii(text[end]) && !stopped) continue;
    const bool starts_character = (text[end] & 0xc0) != 0x80;
    if (!starts_character) continue;
    const std::string_view rest = text.substr(end);
    if (StartsWithAny(rest, kUnspacedStops)) {
      stopped = true;
    } else if (stopped && !StartsWithAny(rest, kClosers)) {
      break;
    }
  }
  return end;
}

// A cue's time is shared among its words by their lengths.
void AddWords(const Cue& cue, std::vector<Word>& words) {
  const std::string_view text = cue.text;
  const auto time_at = [&](std::size_t place) {
    const double share = static_cast<double>(place) / static_cast<double>(text.size());
    return cue.start + static_cast<std::int64_t>(share * static_cast<double>(cue.end - cue.start));
  };
  const bool is_noise = (text.starts_with('[') && text.find(']') == text.size() - 1) ||
                        (text.starts_with('(') && text.find(')') == text.size() - 1);
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = EndOfWord(text, begin);
    const std::size_t next = std::min(text.find_first_not_of(" \n", end), text.size());
    words.push_back({text.substr(begin, end - begin), time_at(begin), time_at(next),
                     begin == 0 || text[begin - 1] == '\n', begin == 0, is_noise});
    begin = next;
  }
}

// "Dr.", "F." or "U.S."
bool IsAbbreviation(std::string_view word) {
  if (!absl::ConsumeSuffix(&word, ".") || word.empty()) return false;
  const bool is_initial = absl::ascii_isalpha(word.back()) && word != "I" &&
                          (word.size() == 1 || word[word.size() - 2] == '.');
  return is_initial || std::ranges::count(kTitles, absl::AsciiStrToLower(word)) != 0;
}

bool StartsLowerCase(std::string_view word) {
  std::int32_t first = 0;
  TakeCharacter(word, first);
  return utf8proc_category(first) == UTF8PROC_CATEGORY_LL;
}

// Whether a sentence ends between the words. In doubt none does, which costs a search nothing.
bool IsSentenceBreak(const Word& word, const Word& next) {
  const bool new_speaker =
      next.text.starts_with(">>") || (next.starts_line && StartsWithAny(next.text, kDashes));
  if (new_speaker || (next.starts_cue && (word.is_noise || next.is_noise))) return true;

  std::string_view bare = word.text;
  const auto strip = [&](std::string_view mark) { return absl::ConsumeSuffix(&bare, mark); };
  while (std::ranges::any_of(kClosers, strip)) {
  }
  if (EndsWithAny(bare, kUnspacedStops)) return true;
  if (!EndsWithAny(bare, kStops) || IsAbbreviation(bare)) return false;
  if (EndsWithAny(bare, kEllipses))
    return !StartsLowerCase(next.text) && !StartsWithAny(next.text, kEllipses);
  return next.starts_cue || !StartsLowerCase(next.text);
}

Cue JoinWords(std::span<const Word> words) {
  const auto write = [](std::string* out, const Word& word) { *out += word.text; };
  return {words.front().start, std::ranges::max(words, {}, &Word::end).end,
          absl::StrJoin(words, " ", write)};
}

// Text without punctuation would make one endless sentence, and any cut would cut a phrase. So
// there each cue is given with its neighbours.
void AddSentence(std::span<const Word> words, Cues& sentences) {
  if (words.back().end - words.front().start <= kLongestSentence)
    return sentences.push_back(JoinWords(words));
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i == 0 || words[i].starts_cue) starts.push_back(i);
  }
  starts.insert(starts.end(), 2, words.size());
  for (std::size_t i = 0; starts[i] < words.size(); ++i) {
    const std::size_t first = starts[i == 0 ? 0 : i - 1];
    Cue around = JoinWords(words.subspan(first, starts[i + 2] - first));
    around.start = words[starts[i]].start;
    if (starts[i + 1] < words.size())
      around.end = std::max(around.start, words[starts[i + 1]].start);
    sentences.push_back(std::move(around));
  }
}

}  // namespace

Cues Unroll(const Cues& cues) {
  Cues unrolled;
  std::vector<std::string_view> shown;
  for (const Cue& cue : cues) {
    const std::vector<std::string_view> lines = absl::StrSplit(cue.text, '\n');
    const bool follows = !unrolled.empty() && cue.start <= unrolled.back().end + kLongestRoll;
    std::size_t old = follows ? std::min({lines.size(), shown.size(), kMostRollingLines}) : 0;
    while (!std::ranges::equal(std::span(lines).first(old), std::span(shown).last(old))) --old;
    if (old == lines.size()) {
      unrolled.back().end = std::max(unrolled.back().end, cue.end);
    } else {
      unrolled.push_back({cue.start, cue.end, absl::StrJoin(std::span(lines).subspan(old), "\n")});
    }
    shown = lines;
  }
  return unrolled;
}

Cues Sentences(const Cues& cues) {
  std::vector<Word> words;
  for (const Cue& cue : cues) AddWords(cue, words);

  Cues sentences;
  for (std::size_t begin = 0, end = 1; begin < words.size(); begin = end++) {
    while (end < words.size() && words[end].start - words[end - 1].end <= kLongestPause &&
           !IsSentenceBreak(words[end - 1], words[end])) {
      ++end;
    }
    AddSentence(std::span(words).subspan(begin, end - begin), sentences);
  }
  std::ranges::stable_sort(sentences, {}, &Cue::start);
  return sentences;
}

}  // namespace viva
