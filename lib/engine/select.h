#pragma once

#include <span>
#include <vector>

#include "engine/result_data.h"
#include "engine/snapshot.h"
#include "exec/shared_pass.h"
#include "optimizer/plan_choice.h"

namespace viva {

// A SELECT that has its plan.
class PlannedSelect {
 public:
  // The session must outlive the PlannedSelect.
  static absl::StatusOr<std::unique_ptr<PlannedSelect>> Of(Session& session, Snapshot snapshot,
                                                           const ChoiceOptions& options = {});

  const std::shared_ptr<const Catalog>& catalog() const { return snapshot_.catalog; }
  QueryPlan& plan() { return chosen_.plan; }
  // May be called once. `share` is the work that a shared pass has done for this query.
  absl::StatusOr<std::shared_ptr<internal::ResultData>> Run(const Share& share = {});

 private:
  PlannedSelect(Session& session, Snapshot snapshot)
      : session_(session),
        snapshot_(std::move(snapshot)),
        context_(session.ContextFor(snapshot_.catalog)) {}

  // Empty unless the query has no WITH clause, and may be given one.
  PlanWithAccuracy Replanner();

  Session& session_;
  Snapshot snapshot_;
  QueryContext context_;
  ChosenPlan chosen_;
  double planning_seconds_ = 0;
  bool is_standing_ = false;  // The query is a subscription's.
};

// See Database::RunMany.
absl::StatusOr<std::vector<Result>> SelectMany(Session& session, std::span<const Query> queries);

}  // namespace viva
