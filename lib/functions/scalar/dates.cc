// Functions that take dates and timestamps apart, round them, and make them.

#include "absl/strings/str_replace.h"
#include "core/status.h"
#include "core/times.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/scalar/calendar.h"

namespace viva {
namespace {

using Clock = absl::CivilSecond;
using Day = absl::CivilDay;
using Forms = std::vector<Overload>;
using Int = std::int64_t;
using Text = std::string_view;
using Time = absl::Time;
using Zone = absl::TimeZone;

Int IsoWeekday(Clock clock) { return static_cast<Int>(absl::GetWeekday(clock)) + 1; }

// A week belongs to the year of its Thursday.
Int IsoWeek(Clock clock) {
  return (absl::GetYearDay(Day(clock) + (4 - IsoWeekday(clock))) + 6) / 7;
}

const NameMap<Int (*)(Clock)>& DateParts() {
  constexpr auto kWeekday = [](Clock clock) { return IsoWeekday(clock) % 7; };
  constexpr auto kYearDay = [](Clock clock) -> Int { return absl::GetYearDay(clock); };
  static const NameMap<Int (*)(Clock)> kParts = {
      {"year", [](Clock clock) -> Int { return clock.year(); }},
      {"quarter", [](Clock clock) -> Int { return (clock.month() + 2) / 3; }},
      {"month", [](Clock clock) -> Int { return clock.month(); }},
      {"day", [](Clock clock) -> Int { return clock.day(); }},
      {"hour", [](Clock clock) -> Int { return clock.hour(); }},
      {"minute", [](Clock clock) -> Int { return clock.minute(); }},
      {"second", [](Clock clock) -> Int { return clock.second(); }},
      {"week", IsoWeek},
      {"isodow", IsoWeekday},
      {"dayofweek", kWeekday},
      {"dow", kWeekday},
      {"dayofyear", kYearDay},
      {"doy", kYearDay}};
  return kParts;
}

// Binds a function whose last parameter is the statement's time zone. `In` are the others.
template <typename... In>
Binding InZone(auto f) {
  return OverloadsInZone(
      [f](Zone zone) -> Forms { return {[=](In... args) { return f(args..., zone); }}; });
}

// The first argument names the function that takes the second apart.
absl::StatusOr<ExprPtr> BindDatePart(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  if (!site.args[0]->is_constant()) return QueryError("the part of a date must be a constant");
  const std::string part = site.args[0]->value().ToString();
  if (DateParts().contains(part) || absl::EqualsIgnoreCase(part, "epoch"))
    return Apply(part, {site.args[1]}, site.zone);
  std::vector<std::string> known = {"epoch"};
  for (const auto& [name, unused] : DateParts()) known.push_back(name);
  return UnknownName("part of a date called", part, known);
}

absl::StatusOr<Interval> UnitOrError(Text name) {
  if (const std::optional<Interval> unit = UnitNamed(name)) return *unit;
  return QueryError("there is no unit '", name,
                    "'; choose from year, quarter, month, week, day, hour, minute, second, "
                    "millisecond, microsecond");
}

absl::StatusOr<Time> DateTrunc(Text name, Time time, Zone zone) {
  ASSIGN_OR_RETURN(const Interval unit, UnitOrError(name));
  return Bucket(unit, time, std::nullopt, zone);
}

// The number of unit boundaries between the two times. For weeks, it is the number of whole weeks.
absl::StatusOr<Int> DateDiff(Text name, Time from, Time to, Zone zone) {
  ASSIGN_OR_RETURN(const Interval unit, UnitOrError(name));
  if (unit.days != 0)
    return (absl::ToCivilDay(to, zone) - absl::ToCivilDay(from, zone)) / unit.days;
  ASSIGN_OR_RETURN(from, Bucket(unit, from, std::nullopt, zone));
  ASSIGN_OR_RETURN(to, Bucket(unit, to, std::nullopt, zone));
  if (unit.months == 0) return absl::ToInt64Microseconds(to - from) / unit.microseconds;
  return (absl::ToCivilMonth(to, zone) - absl::ToCivilMonth(from, zone)) / unit.months;
}

Forms Buckets(Zone zone) {
  return {[=](Interval width, Time time) { return Bucket(width, time, std::nullopt, zone); },
          [=](Interval width, Time time, Time origin) { return Bucket(width, time, origin, zone); },
          [](Interval width, Day day) -> absl::StatusOr<Day> {
            const Zone utc = absl::UTCTimeZone();
            ASSIGN_OR_RETURN(const Time start,
                             Bucket(width, absl::FromCivil(day, utc), std::nullopt, utc));
            return absl::ToCivilDay(start, utc);
          }};
}

// Abseil spells DuckDB's %f and %g otherwise, and gives %Y four digits only if told to.
absl::StatusOr<Time> Strptime(Text text, Text format, Zone zone) {
  const std::string pattern = absl::StrReplaceAll(
      format, {{"%%", "%%"}, {"%f", "%E*f"}, {"%g", "%E*f"}, {"%Y", "%E4Y"}, {"%-", "%"}});
  // Abseil would silently ignore these.
  for (const char* unread : {"%j", "%Z", "%V", "%G"}) {
    if (absl::StrContains(pattern, unread)) return QueryError("strptime cannot read ", unread);
  }
  if (Time time; absl::ParseTime(pattern, text, zone, &time, nullptr)) return Checked(time);
  return QueryError("cannot read '", text, "' by the format '", format, "'");
}

std::string Strftime(Time time, Text format, Zone zone) {
  return absl::FormatTime(
      absl::StrReplaceAll(format, {{"%%", "%%"}, {"%f", "%E6f"}, {"%g", "%E3f"}, {"%Y", "%E4Y"}}),
      time, zone);
}

absl::StatusOr<Day> MakeDate(Int year, Int month, Int day) {
  if (year >= 1 && year <= 9999 && month >= 1 && month <= 12 && day >= 1 && day <= 31 &&
      Day(year, month, day).day() == day) {
    return Day(year, month, day);
  }
  return QueryError("there is no date ", year, "-", month, "-", day);
}

absl::StatusOr<Time> FromSeconds(double seconds) {
  ASSIGN_OR_RETURN(const Interval span, Checked(Scale({0, 0, kMicrosPerSecond}, seconds)));
  return Checked(absl::FromUnixMicros(span.microseconds));
}

// A year has 365.25 days here, as in DuckDB.
double SecondsIn(Interval span) {
  const std::int64_t years = span.months / 12;
  return static_cast<double>(MicrosecondsIn(span)) / kMicrosPerSecond +
         static_cast<double>(years) * 5.25 * 86'400;
}

}  // namespace

void AddDates(Registry& registry) {
  for (const auto& [name, part] : DateParts())
    registry[name] = InZone<Time>([part](Time time, Zone zone) { return part(zone.At(time).cs); });
  registry["dayname"] =
      InZone<Time>([](Time time, Zone zone) { return Strftime(time, "%A", zone); });
  registry["monthname"] =
      InZone<Time>([](Time time, Zone zone) { return Strftime(time, "%B", zone); });
  registry["date_part"] = BindDatePart;
  registry["date_trunc"] = InZone<Text, Time>(DateTrunc);
  registry["date_diff"] = InZone<Text, Time, Time>(DateDiff);
  registry["time_bucket"] = OverloadsInZone(Buckets);
  registry["strftime"] = InZone<Time, Text>(Strftime);
  registry["strptime"] = InZone<Text, Text>(Strptime);
  registry["try_strptime"] = InZone<Text, Text>([](Text text, Text format, Zone zone) {
    const absl::StatusOr<Time> time = Strptime(text, format, zone);
    return time.ok() ? std::optional(*time) : std::nullopt;
  });
  registry["epoch"] = Overloads(
      {[](Time time) { return static_cast<double>(absl::ToUnixMicros(time)) / kMicrosPerSecond; },
       SecondsIn});
  registry["epoch_ms"] =
      Overloads({[](Time time) { return absl::ToUnixMillis(time); },
                 [](Int millis) { return Checked(absl::FromUnixMillis(millis)); }});
  registry["to_timestamp"] = Overloads({FromSeconds});
  registry["make_date"] = Overloads({MakeDate});
  registry["now"] = Overloads({[] { return absl::Now(); }});
}

}  // namespace viva
