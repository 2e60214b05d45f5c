#pragma once

#include <memory>

#include "core/tracking.h"

// What the tracker is given for a frame: the detections, the weak boxes behind them, and how they
// look.

namespace viva {

// Serves as TrackJob::observe.
absl::StatusOr<ExprPtr> TrackerInputExpr(const ExprPtr& detections, const ExprPtr& frame,
                                         TrackJob& job);

// The cached function named kAppearanceFunction, which a cluster's worker must find.
const std::shared_ptr<Function>& AppearanceFunction();

}  // namespace viva
