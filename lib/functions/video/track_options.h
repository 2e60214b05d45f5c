#pragma once

#include "core/registry.h"
#include "core/tracking.h"

// The named arguments of the functions that track. Each of these removes its own from the call.

namespace viva {

// The options that say how detections are linked. Returns whether there was any.
absl::StatusOr<bool> TakeLinkingOptions(CallSite& site, TrackJob& job);

// `anchor`, `ground` and `metres`.
absl::Status TakePlacingOptions(CallSite& site, TrackJob& job);

// A constant that differs between jobs that do, so that their expressions' ids differ too.
ExprPtr DigestOfJob(const TrackJob& job);

}  // namespace viva
