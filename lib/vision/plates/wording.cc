#include "vision/plates/wording.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "vision/plates/spelling.h"

namespace viva {
namespace {

constexpr std::size_t kShortestPlate = 3;
constexpr std::size_t kShortestTypicalPlate = 5;
constexpr std::size_t kLongestTypicalPlate = 8;
constexpr std::size_t kLongestPlate = 10;

constexpr std::string_view kStateNames =
    "ALABAMA ALASKA ARIZONA ARKANSAS CALIFORNIA COLORADO CONNECTICUT DELAWARE FLORIDA GEORGIA "
    "HAWAII IDAHO ILLINOIS INDIANA IOWA KANSAS KENTUCKY LOUISIANA MAINE MARYLAND MASSACHUSETTS "
    "MICHIGAN MINNESOTA MISSISSIPPI MISSOURI MONTANA NEBRASKA NEVADA NEWHAMPSHIRE NEWJERSEY "
    "NEWMEXICO NEWYORK NORTHCAROLINA NORTHDAKOTA OHIO OKLAHOMA OREGON PENNSYLVANIA RHODEISLAND "
    "SOUTHCAROLINA SOUTHDAKOTA TENNESSEE TEXAS UTAH VERMONT VIRGINIA WASHINGTON WESTVIRGINIA "
    "WISCONSIN WYOMING ALBERTA BRITISHCOLUMBIA MANITOBA NEWBRUNSWICK NEWFOUNDLAND NOVASCOTIA "
    "ONTARIO QUEBEC SASKATCHEWAN QUEENSLAND TASMANIA VICTORIA NEWSOUTHWALES";

// Short words that stand beside a small number on signs and in a camera's own lettering.
constexpr std::string_view kWordsBesideSmallNumbers =
    "AM PM H HR HRS MIN SEC DAY TO KM KMH KPH MPH M FT KG TON FPS CAM CH IPC REC DVR NVR HD BUS "
    "LOT BAY ROW NO NR APT AVE ST RD TH HWY MAX OFF TOP AGE MON TUE WED THU FRI SAT SUN";
constexpr std::string_view kWordsBesideYears =
    "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC EST ESTD";
constexpr std::string_view kWordsBesideAnyNumber = "TEL FAX WWW COM";

// The consonants that may stand together at the start of a word, and at its end.
constexpr std::string_view kWordStarts =
    "BL BR CH CHR CL CR DR FL FR GL GR KL KN KR PF PH PL PR SC SCH SCR SH SK SL SM SN SP SPL SPR "
    "SQ ST STR SW TH THR TR TW WH WR";
constexpr std::string_view kWordEnds =
    "CH CHT CK CT FF FT GH GHT GN LD LF LK LL LM LP LT LTH MB MP NC NCH ND NG NK NT NTH NZ PT RB "
    "RCH RD RG RK RL RLD RM RN RP RST RT RTH SCH SH SK SS ST TCH TH TT TZ WL WN XT ZZ";

bool IsListedIn(std::string_view list, std::string_view word) {
  return absl::StrContains(absl::StrCat(" ", list, " "), absl::StrCat(" ", word, " "));
}

// Whether the capitals can be pronounced, as those of a word can in most European languages.
bool IsLikeWord(std::string_view letters) {
  if (letters.size() < 4) return false;
  const std::vector<std::string_view> clusters = absl::StrSplit(letters, absl::ByAnyChar("AEIOUY"));
  if (clusters.size() == 1) return false;
  const auto may_start = [](std::string_view cluster) {
    return cluster.size() <= 1 || IsListedIn(kWordStarts, cluster);
  };
  const auto may_end = [](std::string_view cluster) {
    const std::string_view singular = absl::StripSuffix(cluster, "S");
    return singular.size() <= 1 || IsListedIn(kWordEnds, cluster) ||
           IsListedIn(kWordEnds, singular);
  };
  const auto may_join = [&](std::string_view cluster) {
    for (std::size_t at = 0; at <= cluster.size(); ++at) {
      if (may_end(cluster.substr(0, at)) && may_start(cluster.substr(at))) return true;
    }
    return false;
  };
  return may_start(clusters.front()) && may_end(clusters.back()) &&
         std::all_of(clusters.begin() + 1, clusters.end() - 1, may_join);
}

// Small letters that a reader would not give for a capital, as it may give c for C.
std::ptrdiff_t CountSmallLetters(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return absl::StrContains("abdefghmnqrty", c); });
}

// The unbroken runs of letters and of digits in a text.
struct CharacterRuns {
  explicit CharacterRuns(std::string_view text) {
    std::vector<std::string>* open = nullptr;
    for (const char c : text) {
      std::vector<std::string>* kind = nullptr;
      if (absl::ascii_isalnum(c)) kind = absl::ascii_isdigit(c) ? &numbers : &words;
      if (kind && kind != open) kind->emplace_back();
      if (kind) kind->back() += absl::ascii_toupper(c);
      open = kind;
    }
  }

  std::vector<std::string> words;
  std::vector<std::string> numbers;
};

bool IsPhraseWithNumber(const CharacterRuns& runs) {
  const auto is_small = [](std::string_view number) {
    return number.size() <= 2 || number.starts_with("00");
  };
  const auto is_small_or_year = [&](std::string_view number) {
    return is_small(number) ||
           (number.size() == 4 && (number.starts_with("19") || number.starts_with("20")));
  };
  return std::ranges::all_of(runs.words, [&](std::string_view word) {
    return IsListedIn(kWordsBesideAnyNumber, word) ||
           (IsListedIn(kWordsBesideSmallNumbers, word) &&
            std::ranges::all_of(runs.numbers, is_small)) ||
           (IsListedIn(kWordsBesideYears, word) &&
            std::ranges::all_of(runs.numbers, is_small_or_year));
  });
}

}  // namespace

PlateWording WordingOf(std::string_view text) {
  const auto length = static_cast<std::size_t>(std::ranges::count_if(text, absl::ascii_isalnum));
  if (length < kShortestPlate || length > kLongestPlate || CountSmallLetters(text) > 1 ||
      text.find_first_of("$%@&?!") != std::string_view::npos || absl::StrContains(text, "€") ||
      absl::StrContains(text, "£"))
    return PlateWording::kNever;
  const CharacterRuns runs(text);
  if (length < kShortestTypicalPlate && runs.numbers.empty()) return PlateWording::kNever;
  if (length > kLongestTypicalPlate) {
    // The few countries with longer plates change often between letters and digits.
    if (runs.words.size() < 2 || runs.numbers.empty()) return PlateWording::kNever;
  }
  if (length < kShortestTypicalPlate || runs.words.empty() ||
      std::ranges::any_of(runs.words, IsLikeWord))
    return PlateWording::kLikeSign;
  if (runs.numbers.empty()) {
    // Several short words, as in "NO WAY IN", are a phrase.
    return runs.words.size() > 2 || IsLikeWord(PlateSpelling(text)) ? PlateWording::kLikeSign
                                                                    : PlateWording::kLettersOnly;
  }
  return IsPhraseWithNumber(runs) ? PlateWording::kLikeSign : PlateWording::kTypical;
}

bool MayHoldPlate(std::string_view line) {
  const auto is_digit_or_capital = [](char c) {
    return absl::ascii_isdigit(c) || absl::ascii_isupper(c);
  };
  const auto length = static_cast<std::size_t>(std::ranges::count_if(line, absl::ascii_isalnum));
  if (length > kLongestPlate && std::ranges::none_of(line, absl::ascii_isdigit)) return false;
  // A line may be a plate and the text beside it.
  if (length > 3 * kLongestPlate) return false;
  const std::vector<std::string_view> words = absl::StrSplit(line, ' ');
  return std::ranges::count_if(line, is_digit_or_capital) >= 2 &&
         std::ranges::any_of(words, [&](std::string_view word) {
           return std::ranges::count_if(word, is_digit_or_capital) > 2 * CountSmallLetters(word);
         });
}

bool NamesState(std::string_view text) {
  constexpr std::size_t kEnoughLetters = 6;  // Small lettering is often read only in part.
  const std::string spelling = PlateSpelling(text);
  const std::vector<std::string_view> states = absl::StrSplit(kStateNames, ' ');
  return std::ranges::any_of(states, [&](std::string_view state) {
    return spelling == state ||
           (state.size() >= kEnoughLetters && absl::StrContains(spelling, state)) ||
           (spelling.size() >= kEnoughLetters && state.starts_with(spelling));
  });
}

}  // namespace viva
