#include "functions/scalar/calendar.h"

#include <algorithm>

#include "core/status.h"
#include "core/times.h"

namespace viva {
namespace {

constexpr absl::CivilSecond kFirstMonday(2000, 1, 3);

absl::Status OutOfRange() {
  return QueryError("a date or a time lies outside the years 1 to 9999");
}

std::int64_t RoundDown(std::int64_t number, std::int64_t step) {
  return number - (number % step + step) % step;
}

// The local time in microseconds since 1970, by the offset that the zone has at `time`.
std::int64_t LocalMicros(absl::Time time, absl::TimeZone zone) {
  return absl::ToUnixMicros(time) + zone.At(time).offset * kMicrosPerSecond;
}

}  // namespace

absl::StatusOr<absl::Time> Checked(absl::Time time) {
  static const absl::Time kFirst = absl::FromCivil(absl::CivilYear(1), absl::UTCTimeZone());
  static const absl::Time kEnd = absl::FromCivil(absl::CivilYear(10'000), absl::UTCTimeZone());
  if (time < kFirst || time >= kEnd) return OutOfRange();
  return time;
}

absl::StatusOr<absl::CivilDay> Checked(absl::CivilDay day) {
  if (day.year() < 1 || day.year() > 9999) return OutOfRange();
  return day;
}

absl::StatusOr<Interval> Checked(std::optional<Interval> interval) {
  if (!interval) return QueryError("an interval is too long, or is no number");
  return *interval;
}

absl::StatusOr<absl::Time> Shift(absl::Time time, Interval interval, absl::TimeZone zone) {
  RETURN_IF_ERROR(Checked(Add(interval, {})).status());
  if (interval.months != 0 || interval.days != 0) {
    const absl::TimeZone::CivilInfo shown = zone.At(time);
    const absl::CivilMonth month = absl::CivilMonth(shown.cs) + interval.months;
    const absl::CivilDay day =
        std::min(absl::CivilDay(month) + (shown.cs.day() - 1), absl::CivilDay(month + 1) - 1);
    const std::int64_t seconds = shown.cs - absl::CivilSecond(absl::CivilDay(shown.cs));
    const absl::CivilSecond clock = absl::CivilSecond(day + interval.days) + seconds;
    // Where the end of daylight saving time repeats a local time, keep the same offset.
    const absl::Time same_offset = time + absl::Seconds(clock - shown.cs);
    time =
        zone.At(same_offset).cs == clock ? same_offset : Resolve({clock}, zone) + shown.subsecond;
  }
  return Checked(time + absl::Microseconds(interval.microseconds));
}

absl::StatusOr<absl::Time> Bucket(Interval width, absl::Time time, std::optional<absl::Time> origin,
                                  absl::TimeZone zone) {
  for (const absl::Time given : {time, origin.value_or(time)})
    RETURN_IF_ERROR(Checked(given).status());
  RETURN_IF_ERROR(Checked(Add(width, {})).status());
  if (MicrosecondsIn(width) <= 0 || (width.months != 0 && width != Interval{width.months})) {
    return QueryError("a bucket's width must be positive, and in whole months or in none");
  }
  absl::TimeZone::CivilInfo start{};
  if (width.months != 0) {
    const absl::CivilMonth first(origin ? zone.At(*origin).cs : kFirstMonday);
    start.cs = first + RoundDown(absl::ToCivilMonth(time, zone) - first, width.months);
  } else {
    const std::int64_t first = origin ? LocalMicros(*origin, zone)
                                      : (kFirstMonday - absl::CivilSecond()) * kMicrosPerSecond;
    const auto step = static_cast<std::int64_t>(MicrosecondsIn(width));
    start = absl::UTCTimeZone().At(
        absl::FromUnixMicros(first + RoundDown(LocalMicros(time, zone) - first, step)));
  }
  const absl::TimeZone::TimeInfo found = zone.At(start.cs);
  if (found.kind == absl::TimeZone::TimeInfo::SKIPPED) return found.trans;
  // Where midnight comes twice, the day still begins once.
  const bool begins_again =
      MicrosecondsIn(width) < kMicrosPerDay && found.post + start.subsecond <= time;
  return Checked((begins_again ? found.post : found.pre) + start.subsecond);
}

}  // namespace viva
