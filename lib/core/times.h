#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/numeric/int128.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "viva/value.h"

// Zones, and the text of timestamps and intervals.
namespace viva {

inline constexpr std::int64_t kMicrosPerSecond = 1'000'000;
inline constexpr std::int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

// By its IANA name.
absl::StatusOr<absl::TimeZone> FindTimeZone(std::string_view name);

// When clocks in `zone` show this time. If they show it twice, the later; if they skip it, when
// they would have shown it.
absl::Time Resolve(LocalTime time, absl::TimeZone zone);

// ISO 8601. It gives an absl::Time if the text has an offset, and else a LocalTime.
std::optional<Value> ParseTimestamp(std::string_view text);
// With the offset, in any zone but UTC.
std::string FormatTimestamp(absl::Time time, absl::TimeZone zone);

// One of a unit such as "hour" or "Days".
std::optional<Interval> UnitNamed(std::string_view name);
// A fraction of a month is counted in days, and of a day in time. None if it is out of range.
std::optional<Interval> Scale(Interval interval, double factor);
std::optional<Interval> Add(Interval a, Interval b);
// The interval's length, at 30 days a month.
absl::int128 MicrosecondsIn(Interval interval);

// "1 day 2 hours", "90 minutes", "1 month 00:30:00"
std::optional<Interval> ParseInterval(std::string_view text);
std::string FormatInterval(Interval interval);

}  // namespace viva
