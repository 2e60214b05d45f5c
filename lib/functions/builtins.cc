#include "functions/builtins.h"

namespace viva {

const Registry& Builtins() {
  static const Registry kRegistry = [] {
    Registry registry;
    for (const auto add : {AddAggregates,      AddArithmetic,  AddAudit,
                           AddCasts,           AddComparisons, AddDateArithmetic,
                           AddDates,           AddGeometry,    AddImageOperations,
                           AddListOperations,  AddLists,       AddLogic,
                           AddBernoulliSample, AddMaths,       AddPatterns,
                           AddStatistics,      AddText,        AddTrackSummaries,
                           AddTracks,          AddShots,       AddColor,
                           AddLabelFilters,    AddPlateVote,   AddSamePlate}) {
      add(registry);
    }
    return registry;
  }();
  return kRegistry;
}

absl::StatusOr<ExprPtr> Apply(const std::string& name, ExprList args, absl::TimeZone zone) {
  return Builtins().at(name)({name, std::move(args), zone});
}

}  // namespace viva
