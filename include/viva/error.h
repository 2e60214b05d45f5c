#pragma once

#include "absl/status/status.h"

namespace viva {

// Every failure is an absl::Status whose message names the cause, and whose code is one of these.

// The SQL, a builder expression or an argument is wrong.
inline constexpr absl::StatusCode kQueryError = absl::StatusCode::kInvalidArgument;
// A video is missing, has changed or cannot be read.
inline constexpr absl::StatusCode kMediaError = absl::StatusCode::kFailedPrecondition;
// A function or a model failed, or is not at hand.
inline constexpr absl::StatusCode kFunctionError = absl::StatusCode::kAborted;
// The database file cannot be read or written.
inline constexpr absl::StatusCode kStorageError = absl::StatusCode::kUnavailable;
// The stop token was triggered. What had been computed is kept.
inline constexpr absl::StatusCode kStopped = absl::StatusCode::kCancelled;

}  // namespace viva
