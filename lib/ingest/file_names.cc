#include "ingest/file_names.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "core/names.h"

namespace viva {
namespace {

std::string NameOf(std::string_view source) {
  // A URL escapes spaces and colons, and macOS puts a narrow space before AM and PM.
  return absl::StrReplaceAll(
      ToUtf8(source.substr(FolderOfSource(source).size())),
      {{"%20", " "}, {"%3A", ":"}, {"%E2%80%AF", " "}, {"\u202f", " "}, {"\u00a0", " "}});
}

struct Day {
  int year = 0;
  int month = 0;
  int day = 0;
};

// The time of day with which `rest` begins, after what joins it to the day.
std::optional<WrittenDate> WithClock(Day day, std::string_view rest, bool is_utc) {
  static const std::string kJoint = R"(^(T|[-_. ]{0,3}|,? \pL{1,4}(?: \pL{1,3})? ))";
  static const std::string kEnd = R"((\D.*|)$)";
  static const RE2 kCompact(kJoint + R"((\d\d)(\d\d)(\d\d)(?:\.?(\d{3}))?)" + kEnd);
  static const RE2 kParted(kJoint + R"((\d\d?)[-_.:h ](\d\d)[-_.:m ](\d\d)(?:\.(\d{3}))?)" + kEnd);
  static const RE2 kHalfDay(R"((?i)^[ _]?([ap])\.?m(?:\PL|$))");
  static const RE2 kZone(R"(^[ _]?(Z|(?:UTC|GMT)?[-+]\d\d:?(?:00|30|45)|UTC|GMT)(?:[^\pL\d+]|$))");
  std::string joint, fraction, tail, half, zone;
  int hour = 0, minute = 0, second = 0;
  const auto matches = [&](const RE2& form) {
    return RE2::PartialMatch(rest, form, &joint, &hour, &minute, &second, &fraction, &tail);
  };
  if (!matches(kCompact) && !matches(kParted)) return std::nullopt;
  if (RE2::PartialMatch(tail, kHalfDay, &half) && hour <= 12)
    hour = hour % 12 + (absl::EqualsIgnoreCase(half, "p") ? 12 : 0);
  std::optional<WrittenDate> date = DateOf(day.year, day.month, day.day, hour, minute, second);
  // A number that only looks like a date is as likely to lie in the future.
  if (!date || date->time > absl::Now() + absl::Hours(48)) return std::nullopt;
  date->time += ParseFraction(fraction);
  // Outside ISO 8601, what follows a hyphen is a counter or the time of the end.
  if (!RE2::PartialMatch(tail, kZone, &zone) || (zone[0] == '-' && joint != "T"))
    zone = is_utc ? "Z" : "";
  return WithOffset(*date, ParseOffset(zone));
}

std::optional<WrittenDate> WithYearFirst(std::string_view name) {
  static const RE2 kDay(R"((?:^|\D)((?:19[89]|20\d)\d)[-_.]?(\d\d)[-_.]?(\d\d))");
  static const RE2 kLongNumber(R"(^\d{9}(?:\D|$))");
  static const RE2 kCamera("^(?:VID|IMG)");
  Day day;
  for (std::string_view rest = name;
       RE2::FindAndConsume(&rest, kDay, &day.year, &day.month, &day.day);) {
    // Seventeen digits in a row are more often an identifier than a time with milliseconds.
    if (RE2::PartialMatch(rest, kLongNumber) && !RE2::PartialMatch(name, kCamera)) continue;
    // Pixel phones, Zoom's recordings and OneDrive's uploads from an iPhone are named in UTC.
    static const RE2 kUtcPrefix(R"((?:PXL_|GMT)\d{8}$)");
    const bool is_utc = RE2::PartialMatch(name.substr(0, name.size() - rest.size()), kUtcPrefix) ||
                        absl::StrContains(rest, "_iOS");
    if (const std::optional<WrittenDate> date = WithClock(day, rest, is_utc)) return date;
  }
  return std::nullopt;
}

// Twelve digits say too little by themselves, so only some dashcams' whole patterns count.
std::optional<WrittenDate> WithShortYear(std::string_view name) {
  static const RE2 kMio(R"(^(?:FILE|EMER|PARK|EVENT)(\d\d)(\d\d)(\d\d)(-\d{6}.*))");
  static const RE2 kNextbase(R"(^(\d\d)(\d\d)(\d\d)(_\d{6}_\d{3}_[FR][HL].*))");
  Day day;
  std::string rest;
  for (const RE2* form : {&kMio, &kNextbase}) {
    if (RE2::PartialMatch(name, *form, &day.year, &day.month, &day.day, &rest))
      return WithClock({2000 + day.year, day.month, day.day}, rest, false);
  }
  return std::nullopt;
}

NamedDate WithYearLast(std::string_view name) {
  static const RE2 kDay(R"((?:^|\D)(\d\d?)([-_.])(\d\d?)[-_.](20\d\d)(\D.*))");
  int first = 0, second = 0, year = 0;
  std::string separator, rest;
  if (!RE2::PartialMatch(name, kDay, &first, &separator, &second, &year, &rest)) return {};
  const std::optional<WrittenDate> day_first = WithClock({year, second, first}, rest, false);
  const std::optional<WrittenDate> month_first = WithClock({year, first, second}, rest, false);
  // An iPhone's screen recordings have the month first, and dates with points have the day first.
  if (!day_first || (month_first && name.starts_with("ScreenRecording_"))) return {month_first};
  if (!month_first || first == second || separator == ".") return {day_first};
  return {.is_ambiguous = true};
}

}  // namespace

NamedDate DateInName(std::string_view source) {
  const std::string name = NameOf(source);
  if (const std::optional<WrittenDate> date = WithYearFirst(name)) return {date};
  if (const std::optional<WrittenDate> date = WithShortYear(name)) return {date};
  return WithYearLast(name);
}

std::optional<ChapterName> ChapterInName(std::string_view source) {
  static const RE2 kGoPro(R"(^(G[HLSX])(\d\d)(\d{4})(?:\D|$))");
  static const RE2 kOldGoProFirst(R"(^GOPR(\d{4})(?:\D|$))");
  static const RE2 kOldGoProLater(R"(^GP(\d\d)(\d{4})(?:\D|$))");
  static const RE2 kWithSuffix(R"(^(DJI_\d{4})_(\d{3})\.)");
  static const RE2 kCounted(R"(^(DJI_|MVI_|DSC_|DSCF)(\d{4})\.(?:MP4|MOV))");
  const std::string name = absl::AsciiStrToUpper(NameOf(source));
  std::string prefix, recording;
  int number = 0;
  if (RE2::PartialMatch(name, kGoPro, &prefix, &number, &recording))
    return ChapterName{prefix + recording, number};
  if (RE2::PartialMatch(name, kOldGoProFirst, &recording)) return ChapterName{"GP" + recording, 1};
  if (RE2::PartialMatch(name, kOldGoProLater, &number, &recording))
    return ChapterName{"GP" + recording, number + 1};
  if (RE2::PartialMatch(name, kWithSuffix, &recording, &number))
    return ChapterName{recording, number};
  if (RE2::PartialMatch(name, kCounted, &prefix, &number))
    return ChapterName{absl::StrCat(FolderOfSource(source), prefix), number, false};
  return std::nullopt;
}

std::string_view FolderOfSource(std::string_view source) {
  return source.substr(0, source.rfind('/') + 1);
}

}  // namespace viva
