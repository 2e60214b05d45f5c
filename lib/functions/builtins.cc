#include "functions/builtins.h"

namespace viva {

const Registry& Builtins() {
  static const Registry kRegistry = [] {
    Registry registry;
    for (const auto add :
         {AddAggregates, AddArithmetic, AddAudit, AddCasts, AddComparisons, AddDateArithmetic,
          AddColor, AddLabelFilters, AddPlateVote, AddSamePlate,
          AddDates, AddGeometry, AddImageOperations, AddListOperations, AddLists, AddLogic,
          AddBernoulliSample, AddMaths, AddPatterns, AddStatistics, AddText, AddTracks}) {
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
