// The arithmetic operators on dates, timestamps and intervals, and the functions that make
// intervals.

#include <algorithm>

#include "core/status.h"
#include "core/times.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/scalar/calendar.h"

namespace viva {
namespace {

using Day = absl::CivilDay;
using Int = std::int64_t;
using Time = absl::Time;

absl::StatusOr<Day> AddDays(Day day, Int days) {
  return Checked(day + std::clamp<Int>(days, -(1 << 30), 1 << 30));
}

std::vector<Overload> DateSums(absl::TimeZone zone) {
  return {[=](Time time, Interval span) { return Shift(time, span, zone); },
          [=](Interval span, Time time) { return Shift(time, span, zone); },
          [](Interval a, Interval b) { return Checked(Add(a, b)); }, AddDays,
          [](Int days, Day day) { return AddDays(day, days); }};
}

std::vector<Overload> Differences(absl::TimeZone zone) {
  return {[=](Time time, Interval span) -> absl::StatusOr<Time> {
            ASSIGN_OR_RETURN(const Interval back, Checked(Scale(span, -1)));
            return Shift(time, back, zone);
          },
          [](Time a, Time b) {
            const Int micros = absl::ToInt64Microseconds(a - b);
            return Interval{0, micros / kMicrosPerDay, micros % kMicrosPerDay};
          },
          [](Interval a, Interval b) -> absl::StatusOr<Interval> {
            ASSIGN_OR_RETURN(const Interval back, Checked(Scale(b, -1)));
            return Checked(Add(a, back));
          },
          [](Interval span) { return Checked(Scale(span, -1)); },
          [](Day day, Int days) { return AddDays(day, -std::max<Int>(days, -(1 << 30))); },
          [](Day a, Day b) { return Int{a - b}; }};
}

// Makes an operator use `on_times` where any argument is a date, a timestamp or an interval.
void ExtendToTimes(Binding& on_numbers, Binding on_times) {
  on_numbers = [on_numbers, on_times = std::move(on_times)](const CallSite& site) {
    const auto is_time = [](const ExprPtr& arg) {
      return arg->type == Type::Date() || arg->type == Type::Timestamp() ||
             arg->type == Type::Interval();
    };
    return std::ranges::any_of(site.args, is_time) ? on_times(site) : on_numbers(site);
  };
}

}  // namespace

void AddDateArithmetic(Registry& registry) {
  ExtendToTimes(registry["+"], OverloadsInZone(DateSums));
  ExtendToTimes(registry["-"], OverloadsInZone(Differences));
  ExtendToTimes(registry["*"],
                Overloads({[](Interval span, double n) { return Checked(Scale(span, n)); },
                           [](double n, Interval span) { return Checked(Scale(span, n)); }}));
  ExtendToTimes(registry["/"],
                Overloads({[](Interval span, double n) { return Checked(Scale(span, 1 / n)); }}));
  for (const std::string name : {"years", "months", "weeks", "days", "hours", "minutes", "seconds",
                                 "milliseconds", "microseconds"}) {
    const Interval unit = UnitNamed(name).value_or(Interval());
    registry["to_" + name] =
        Overloads({[unit](double count) { return Checked(Scale(unit, count)); }});
  }
}

}  // namespace viva
