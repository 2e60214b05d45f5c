#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/registry.h"
#include "store/catalog.h"

// Filters a model's cached detections by score, so that a new threshold reruns no model.

namespace viva {

// Removes the named threshold from the call and returns it, or else the model's default. The
// threshold must be a constant from the model's score floor up to 1.
absl::StatusOr<std::optional<double>> TakeThreshold(const std::string& name,
                                                    const ModelEntry& model, CallSite& site);

// The detections that score `least` or more. Without `least`, only the first, which is the best.
ExprPtr MinScoreExpr(const ExprPtr& detections, std::optional<double> least);

// The same, for a default threshold that lies above the one that the model's manifest states.
ExprPtr RaisedMinScoreExpr(const ExprPtr& detections, double least, double stated);
// The manifest's threshold, if RaisedMinScoreExpr made the expression.
std::optional<double> StatedThresholdOf(const BoundExpr& expr);

}  // namespace viva
