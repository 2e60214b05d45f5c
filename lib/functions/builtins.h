#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/registry.h"

namespace viva {

// The operators, scalars and aggregates that need no catalog. Each statement adds the others.
const Registry& Builtins();

// Binds a function of Builtins(), for a built-in that is made of others. `zone` matters if the
// arguments may be converted to or from TIMESTAMP.
absl::StatusOr<ExprPtr> Apply(const std::string& name, ExprList args,
                              absl::TimeZone zone = absl::UTCTimeZone());

// Each of these is defined in the file of its name, under scalar/, aggregate/ or video/.
void AddAggregates(Registry& registry);
void AddArithmetic(Registry& registry);
void AddAudit(Registry& registry);
void AddCasts(Registry& registry);
void AddColor(Registry& registry);
void AddComparisons(Registry& registry);
void AddDateArithmetic(Registry& registry);  // After AddArithmetic.
void AddDates(Registry& registry);
void AddGeometry(Registry& registry);
void AddImageOperations(Registry& registry);
void AddLabelFilters(Registry& registry);
void AddListOperations(Registry& registry);
void AddLists(Registry& registry);
void AddLogic(Registry& registry);
void AddBernoulliSample(Registry& registry);
void AddMaths(Registry& registry);
void AddPatterns(Registry& registry);
void AddShots(Registry& registry);
void AddPlateVote(Registry& registry);
void AddSamePlate(Registry& registry);
void AddStatistics(Registry& registry);
void AddText(Registry& registry);
void AddTrackSummaries(Registry& registry);
void AddTracks(Registry& registry);

}  // namespace viva
