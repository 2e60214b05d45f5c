#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/registry.h"
#include "store/catalog.h"

// The cheap filter over what a model's call has kept, so that a new threshold reruns nothing.

namespace viva {

// Removes the argument of this name from the call, and gives it, or else the model's default. It
// must be a constant from the model's floor up to 1.
absl::StatusOr<std::optional<double>> TakeThreshold(const std::string& name,
                                                    const ModelEntry& model, CallSite& site);

// The detections that score at least so much. With no `least`, the first alone.
TermPtr MinScoreTerm(const TermPtr& detections, std::optional<double> least);

}  // namespace viva
