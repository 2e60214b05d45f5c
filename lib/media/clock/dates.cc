#include "media/clock/dates.h"

#include <re2/re2.h>

#include <cmath>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/names.h"

namespace viva {
namespace {

constexpr absl::Duration kLargestOffset = absl::Hours(14);

// A clock that was never set starts at the epoch of QuickTime, Unix, FAT, a recorder's firmware or
// Matroska. Real footage may be from just after the last two, so less is ruled out there.
bool IsUnset(absl::CivilSecond clock) {
  const absl::CivilDay day(clock);
  // 32 bits of seconds from 1900 and from 1904 run out on the two days of February.
  return clock.year() <= 1904 || clock.year() >= 2100 || clock.year() == 1970 ||
         day == absl::CivilDay(1969, 12, 31) || day == absl::CivilDay(1980, 1, 1) ||
         absl::CivilHour(clock) == absl::CivilHour(2000, 1, 1, 0) ||
         clock == absl::CivilSecond(2001, 1, 1, 0, 0, 0) || day == absl::CivilDay(2036, 2, 7) ||
         day == absl::CivilDay(2040, 2, 6);
}

// 0 if it is no month.
int MonthNamed(std::string_view name) {
  constexpr std::string_view kMonths = "janfebmaraprmayjunjulaugsepoctnovdec";
  const std::size_t place = kMonths.find(absl::AsciiStrToLower(name));
  return place % 3 == 0 && place != std::string_view::npos ? static_cast<int>(place / 3) + 1 : 0;
}

int NumberOrZero(std::string_view digits) {
  int number = 0;
  return absl::SimpleAtoi(digits, &number) ? number : 0;
}

// Fields of a fixed length are padded with zeros or spaces.
std::string_view Unpadded(std::string_view text) {
  return absl::StripAsciiWhitespace(text.substr(0, text.find('\0')));
}

}  // namespace

std::optional<WrittenDate> DateOf(int year, int month, int day, int hour, int minute, int second) {
  const absl::CivilSecond clock(year, month, day, hour, minute, second);
  // CivilSecond carries a field that is too large into the next.
  if (clock.month() != month || clock.day() != day || clock.hour() != hour ||
      clock.minute() != minute || clock.second() != second)
    return std::nullopt;
  return DateOf(absl::FromCivil(clock, absl::UTCTimeZone()), true);
}

std::optional<WrittenDate> DateOf(absl::Time time, bool is_local) {
  if (IsUnset(absl::ToCivilSecond(time, absl::UTCTimeZone()))) return std::nullopt;
  return WrittenDate{time, is_local};
}

std::optional<WrittenDate> ParseDate(std::string_view text) {
  static const std::string kClock = R"((\d\d?)[-:._](\d\d)(?:[-:._](\d\d)(?:[.,](\d+))?)?\s*)";
  static const std::string kZone = R"(([^:\d].*|))";
  static const RE2 kNumeric(R"((\d{4})[-:/._ ] ?(\d\d?)[-:/._ ] ?(\d\d?)/?[T_ ]+)" + kClock +
                            kZone);
  static const RE2 kCompact(R"((\d{4})(\d\d)(\d\d)[T_ ]?(\d\d)(\d\d)(\d\d)(?:\.(\d+))?(.*))");
  static const RE2 kAsctime(R"((?:\w{3} +)?(\pL{3}) +(\d\d?) +)" + kClock + R"((\d{4}))");
  static const RE2 kMail(R"((?:\w{3},? +)?(\d\d?) (\pL{3}) (\d{4}) )" + kClock + kZone);
  text = Unpadded(text);
  int year = 0, month = 0, day = 0, hour = 0, minute = 0;
  std::string name, second, fraction, zone;
  const auto matches = [&](const RE2& form, auto* first, auto* middle, auto* last) {
    return RE2::FullMatch(text, form, first, middle, last, &hour, &minute, &second, &fraction,
                          &zone);
  };
  if (!matches(kNumeric, &year, &month, &day) && !matches(kCompact, &year, &month, &day)) {
    if (!matches(kMail, &day, &name, &year) &&
        !RE2::FullMatch(text, kAsctime, &name, &day, &hour, &minute, &second, &fraction, &year))
      return std::nullopt;
    month = MonthNamed(name);
  }
  if (absl::EqualsIgnoreCase(zone, "AM") || absl::EqualsIgnoreCase(zone, "PM"))
    hour = hour % 12 + (absl::EqualsIgnoreCase(zone, "PM") ? 12 : 0);
  std::optional<WrittenDate> date = DateOf(year, month, day, hour, minute, NumberOrZero(second));
  if (!date) return std::nullopt;
  date->time += ParseFraction(fraction);
  return WithOffset(*date, ParseOffset(zone));
}

std::optional<absl::Duration> ParseOffset(std::string_view text) {
  static const RE2 kOffset(R"((?:UTC|GMT)?([-+])(\d\d?):?([0-5]\d)?)");
  text = Unpadded(text);
  if (text == "Z" || text == "UTC" || text == "GMT") return absl::ZeroDuration();
  std::string sign, minutes;
  int hours = 0;
  if (!RE2::FullMatch(text, kOffset, &sign, &hours, &minutes)) return std::nullopt;
  const absl::Duration offset = absl::Hours(hours) + absl::Minutes(NumberOrZero(minutes));
  if (offset > kLargestOffset) return std::nullopt;
  return sign == "-" ? -offset : offset;
}

absl::Duration ParseFraction(std::string_view digits) {
  std::string micros(Unpadded(digits));
  micros.resize(6, '0');
  return absl::Microseconds(std::max(0, NumberOrZero(micros)));
}

WrittenDate WithOffset(WrittenDate date, std::optional<absl::Duration> offset) {
  return date.is_local && offset ? WrittenDate{date.time - *offset, false} : date;
}

std::optional<absl::Duration> OffsetBetween(absl::Time local, absl::Time utc,
                                            absl::Duration tolerance) {
  constexpr absl::Duration kStep = absl::Minutes(15);
  const absl::Duration offset = absl::Floor(local - utc + kStep / 2, kStep);
  if (absl::AbsDuration(offset) > kLargestOffset ||
      absl::AbsDuration(local - utc - offset) > tolerance)
    return std::nullopt;
  return offset;
}

void OfferStart(std::optional<WrittenDate> date, std::string_view source, Capture& capture) {
  if (capture.start || !date) return;
  // The store keeps microseconds.
  capture.start = absl::FromUnixMicros(absl::ToUnixMicros(date->time + absl::Nanoseconds(500)));
  capture.is_local = date->is_local;
  capture.source = source;
}

void OfferPlace(double latitude, double longitude, Capture& capture) {
  // A receiver with no fix writes zeros.
  if (capture.latitude || !(std::abs(latitude) <= 90 && std::abs(longitude) <= 180) ||
      (latitude == 0 && longitude == 0))
    return;
  capture.latitude = latitude;
  capture.longitude = longitude;
}

void OfferDevice(std::string_view make, std::string_view model, Capture& capture) {
  constexpr std::size_t kLongest = 100;
  if (!capture.device.empty()) return;
  make = Unpadded(make.substr(0, kLongest));
  model = Unpadded(model.substr(0, kLongest));
  // Many models repeat the maker, as "NIKON D850" does of "NIKON CORPORATION".
  const bool repeats = absl::StartsWithIgnoreCase(model, make.substr(0, make.find(' ')));
  capture.device =
      ToUtf8(repeats ? std::string(model) : absl::StrCat(make, model.empty() ? "" : " ", model));
}

}  // namespace viva
