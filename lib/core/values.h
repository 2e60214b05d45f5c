#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "viva/type.h"
#include "viva/value.h"

namespace viva {

// Whether the type is BOOLEAN, BIGINT, DOUBLE, TEXT, DATE, TIMESTAMP or INTERVAL.
bool IsScalar(const Type& type);

// Whether the type is IMAGE or AUDIO: a reference into a video.
bool IsMedia(const Type& type);

// Whether the type is IMAGE or AUDIO, or has one nested inside.
bool HoldsMedia(const Type& type);

// Whether the type is a list of detections, with any optional fields.
inline bool IsDetections(const Type& type) {
  return type.is_list() && type.element().kind() == Type::Kind::kDetection;
}

// The inverse of Type::ToString, for every type but structs. It also takes aliases such as INTEGER.
std::optional<Type> ParseType(std::string_view name);

// The error for a name that ParseType does not know.
absl::Status UnknownType(std::string_view name);

// The narrowest type that both convert to implicitly, if there is one.
std::optional<Type> CommonType(const Type& a, const Type& b);

// Fails for a list whose elements have no common type.
absl::StatusOr<Type> TypeOf(const Value& value);

// The inverse of Value::ToString, for scalar types.
absl::StatusOr<Value> ParseValue(std::string_view text, const Type& type,
                                 absl::TimeZone zone = absl::UTCTimeZone());

// Converts a value to the form in which `type` holds it: numbers widen, and detections and vectors
// are rounded as they are stored. A date or a local time becomes an instant in `zone`.
absl::StatusOr<Value> Conform(const Value& value, const Type& type,
                              absl::TimeZone zone = absl::UTCTimeZone());

// Scores and box corners are multiples of 1 / kScoreSteps.
inline constexpr double kScoreSteps = 10000;

// Times that are this close count as equal, since sums of doubles round.
inline constexpr double kTimeSlack = 1e-9;

// Columns hold dates as days, and timestamps as microseconds, since this day.
inline constexpr absl::CivilDay kEpoch(1970, 1, 1);

// The time of a sample of sound.
constexpr double SecondsAt(std::int64_t sample) {
  return static_cast<double>(sample) / Audio::kRate;
}

// A column holds an IMAGE as an integer handle. Handles sort in the order of a scan.
constexpr std::int64_t ToHandle(const FrameRef& frame) {
  return frame.video_id << 32 | frame.frame_number;
}
constexpr FrameRef FromHandle(std::int64_t handle) { return {handle >> 32, handle & 0xffffffff}; }

}  // namespace viva
