#include "core/times.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/names.h"
#include "core/status.h"

namespace viva {
namespace {

constexpr std::int64_t kMicrosPerMinute = 60 * kMicrosPerSecond;
constexpr std::int64_t kMicrosPerHour = 60 * kMicrosPerMinute;

// Each part may span some 30,000 years, so sums of them fit in 64 bits of microseconds.
std::optional<Interval> InRange(absl::int128 months, absl::int128 days, absl::int128 micros) {
  const auto fits = [](absl::int128 length) {
    return std::max(length, -length) < std::int64_t{1} << 60;
  };
  if (!fits(months * 30 * kMicrosPerDay) || !fits(days * kMicrosPerDay) || !fits(micros))
    return std::nullopt;
  return Interval{static_cast<std::int64_t>(months), static_cast<std::int64_t>(days),
                  static_cast<std::int64_t>(micros)};
}

// "-01:30" or "1:30:00.5"
std::optional<Interval> ParseClock(std::string_view text) {
  const double sign = absl::ConsumePrefix(&text, "-") ? -1 : 1;
  std::optional<Interval> sum = Interval();
  std::int64_t unit = kMicrosPerHour;
  for (const std::string_view part : absl::StrSplit(text, absl::MaxSplits(':', 2))) {
    double count = 0;
    const auto span = absl::SimpleAtod(part, &count) && count >= 0
                          ? Scale({0, 0, unit}, sign * count)
                          : std::nullopt;
    sum = sum && span ? Add(*sum, *span) : std::nullopt;
    unit /= 60;
  }
  return sum;
}

}  // namespace

absl::StatusOr<absl::TimeZone> FindTimeZone(std::string_view name) {
  if (absl::EqualsIgnoreCase(name, "UTC")) return absl::UTCTimeZone();
  // Abseil would also take the path of any file.
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("/_+-", c);
  };
  absl::TimeZone zone;
  if (!name.empty() && absl::ascii_isupper(name[0]) && std::ranges::all_of(name, is_plain) &&
      absl::LoadTimeZone(name, &zone)) {
    return zone;
  }
  return QueryError("there is no time zone '", name,
                    "'; give a name such as 'Europe/Berlin', in its own letter case");
}

absl::Time Resolve(LocalTime time, absl::TimeZone zone) {
  const absl::TimeZone::TimeInfo found = zone.At(time.clock);
  return std::max(found.pre, found.post) + absl::Microseconds(time.microseconds);
}

std::optional<Value> ParseTimestamp(std::string_view text) {
  std::string iso(text);
  if (iso.size() > 10 && iso[10] == ' ') iso[10] = 'T';
  // Abseil also reads "infinite-future", which no column can hold.
  if (absl::StartsWith(iso, "inf")) return std::nullopt;
  for (const std::string_view format : {"%E4Y-%m-%dT%H:%M:%E*S", "%E4Y-%m-%dT%H:%M:%E*S%Ez",
                                        "%E4Y-%m-%dT%H:%M", "%E4Y-%m-%dT%H:%M%Ez", "%E4Y-%m-%d"}) {
    absl::Time time;
    if (!absl::ParseTime(format, iso, &time, nullptr)) continue;
    if (format.ends_with('z')) return absl::FromUnixMicros(absl::ToUnixMicros(time));
    const absl::TimeZone::CivilInfo shown = absl::UTCTimeZone().At(time);
    return LocalTime{shown.cs, absl::ToInt64Microseconds(shown.subsecond)};
  }
  return std::nullopt;
}

std::string FormatTimestamp(absl::Time time, absl::TimeZone zone) {
  const std::string clock = absl::FormatTime("%E4Y-%m-%d %H:%M:%E*S", time, zone);
  return zone == absl::UTCTimeZone() ? clock : clock + absl::FormatTime("%:::z", time, zone);
}

std::optional<Interval> UnitNamed(std::string_view name) {
  constexpr Interval kHour{0, 0, kMicrosPerHour};
  constexpr Interval kMinute{0, 0, kMicrosPerMinute};
  constexpr Interval kSecond{0, 0, kMicrosPerSecond};
  // clang-format off
  static const NameMap<Interval> kUnits = {
      {"year", {12}}, {"y", {12}}, {"quarter", {3}}, {"month", {1}}, {"mon", {1}},
      {"week", {0, 7}}, {"w", {0, 7}}, {"day", {0, 1}}, {"d", {0, 1}},
      {"hour", kHour}, {"hr", kHour}, {"h", kHour},
      {"minute", kMinute}, {"min", kMinute}, {"m", kMinute},
      {"second", kSecond}, {"sec", kSecond}, {"s", kSecond},
      {"millisecond", {0, 0, 1000}}, {"ms", {0, 0, 1000}},
      {"microsecond", {0, 0, 1}}, {"us", {0, 0, 1}}};
  // clang-format on
  if (name.size() > 2 && absl::EndsWithIgnoreCase(name, "s")) name.remove_suffix(1);
  const auto unit = kUnits.find(name);
  return unit == kUnits.end() ? std::nullopt : std::optional(unit->second);
}

std::optional<Interval> Scale(Interval interval, double factor) {
  // Long doubles hold any count of microseconds exactly.
  const long double exact = factor;
  const long double months = exact * interval.months;
  const long double days = exact * interval.days + (months - std::trunc(months)) * 30;
  const long double micros =
      exact * interval.microseconds + (days - std::trunc(days)) * kMicrosPerDay;
  if (!(std::abs(months) + std::abs(days) + std::abs(micros) < 0x1p62)) return std::nullopt;
  return InRange(static_cast<std::int64_t>(months), static_cast<std::int64_t>(days),
                 std::llrint(micros));
}

std::optional<Interval> Add(Interval a, Interval b) {
  return InRange(absl::int128(a.months) + b.months, absl::int128(a.days) + b.days,
                 absl::int128(a.microseconds) + b.microseconds);
}

absl::int128 MicrosecondsIn(Interval interval) {
  return (absl::int128(interval.months) * 30 + interval.days) * kMicrosPerDay +
         interval.microseconds;
}

std::optional<Interval> ParseInterval(std::string_view text) {
  const auto take = [&](bool letters) {
    text = absl::StripLeadingAsciiWhitespace(text);
    const auto ends = [&](char c) {
      return absl::ascii_isspace(c) || absl::ascii_isalpha(c) != letters;
    };
    const std::string_view word(text.begin(), std::ranges::find_if(text, ends));
    text.remove_prefix(word.size());
    return word;
  };
  std::optional<Interval> sum = Interval();
  do {
    const std::string_view number = take(false);
    std::optional<Interval> span;
    if (absl::StrContains(number, ':')) {
      span = ParseClock(number);
    } else if (double count = 0; absl::SimpleAtod(number, &count)) {
      if (const std::optional<Interval> unit = UnitNamed(take(true))) span = Scale(*unit, count);
    }
    sum = span ? Add(*sum, *span) : std::nullopt;
  } while (sum && !text.empty());
  return sum;
}

std::string FormatInterval(Interval interval) {
  std::vector<std::string> parts;
  const auto count = [&](std::int64_t number, std::string_view unit) {
    if (number != 0)
      parts.push_back(absl::StrCat(number, " ", unit, number == 1 || number == -1 ? "" : "s"));
  };
  count(interval.months / 12, "year");
  count(interval.months % 12, "month");
  count(interval.days, "day");
  if (const std::int64_t micros = interval.microseconds; micros != 0 || parts.empty()) {
    std::string clock = absl::StrFormat(
        "%s%02d:%02d:%02d.%06d", micros < 0 ? "-" : "", std::abs(micros / kMicrosPerHour),
        std::abs(micros / kMicrosPerMinute % 60), std::abs(micros / kMicrosPerSecond % 60),
        std::abs(micros % kMicrosPerSecond));
    clock.erase(clock.find_last_not_of('0') + 1);
    parts.emplace_back(absl::StripSuffix(clock, "."));
  }
  return absl::StrJoin(parts, " ");
}

}  // namespace viva
