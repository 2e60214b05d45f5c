#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "viva/value.h"

// Calendar arithmetic. A result outside the years 1 to 9999 is an error.
namespace viva {

absl::StatusOr<absl::Time> Checked(absl::Time time);
absl::StatusOr<absl::CivilDay> Checked(absl::CivilDay day);
absl::StatusOr<Interval> Checked(std::optional<Interval> interval);

// Adds an interval. Its months and days keep the time of day in `zone`; the rest is elapsed time.
absl::StatusOr<absl::Time> Shift(absl::Time time, Interval interval, absl::TimeZone zone);

// The start of the bucket that holds `time`, where buckets lie on the clocks of `zone` and one
// starts at `origin`: by default a Monday, or for months a January. An hour that is repeated is two
// buckets.
absl::StatusOr<absl::Time> Bucket(Interval width, absl::Time time, std::optional<absl::Time> origin,
                                  absl::TimeZone zone);

}  // namespace viva
