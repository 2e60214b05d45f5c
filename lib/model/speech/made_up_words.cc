#include "model/speech/made_up_words.h"

#include <utf8proc.h>

#include <cstddef>
#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "core/names.h"

namespace viva {
namespace {

// "No speech" does not decide alone: music can get 0.23 of it, and speech over music 0.52. But in
// music Whisper finds no clear language, and it has to guess at how to begin.
constexpr double kSurelyNoSpeech = 0.85;
constexpr double kProbablyNoSpeech = 0.6;
constexpr double kPossiblyNoSpeech = 0.2;
constexpr double kClearLanguage = 0.85;
constexpr double kUnclearLanguage = 0.5;
constexpr double kGuessedFirstWord = -2.5;
constexpr double kDoubtfulMean = -1;

// Text is measured in its runs of four bytes, since some languages have no spaces between words.
constexpr std::size_t kRunBytes = 4;

std::size_t DistinctRuns(std::string_view text) {
  absl::flat_hash_set<std::string_view> runs;
  for (std::size_t i = 0; i + kRunBytes <= text.size(); ++i) runs.insert(text.substr(i, kRunBytes));
  return runs.size();
}

bool Repeats(std::string_view text) {
  constexpr std::size_t kFewestBytes = 12;
  return text.size() >= kFewestBytes && 5 * DistinctRuns(text) < 2 * text.size();
}

}  // namespace

bool RulesOutSpeech(const Confidence& confidence) {
  return confidence.no_speech > kSurelyNoSpeech ||
         (confidence.no_speech > kProbablyNoSpeech && confidence.language > 0 &&
          confidence.language < kUnclearLanguage);
}

bool CastsDoubtOnSpeech(const Confidence& confidence) {
  return confidence.no_speech >
         (confidence.language < kClearLanguage ? kPossiblyNoSpeech : kProbablyNoSpeech);
}

bool IsMadeUp(const Confidence& confidence, std::string_view text) {
  return CastsDoubtOnSpeech(confidence) &&
         (confidence.mean < kDoubtfulMean || confidence.first_word < kGuessedFirstWord ||
          Repeats(text));
}

bool HasWords(std::string_view phrase) {
  int brackets = 0;
  while (!phrase.empty()) {
    std::int32_t code = 0;
    TakeCharacter(phrase, code);
    brackets += (code == '[' || code == '(') - (code == ']' || code == ')');
    const utf8proc_category_t category = utf8proc_category(code);
    const bool is_letter = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO &&
                           category != UTF8PROC_CATEGORY_LM;
    if (brackets <= 0 && (is_letter || category == UTF8PROC_CATEGORY_ND)) return true;
  }
  return false;
}

}  // namespace viva
