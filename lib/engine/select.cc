#include "engine/select.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "exec/found_events.h"

namespace viva {

absl::StatusOr<std::unique_ptr<PlannedSelect>> PlannedSelect::Of(Session& session,
                                                                 Snapshot snapshot,
                                                                 const ChoiceOptions& options) {
  const Stopwatch watch;
  std::unique_ptr<PlannedSelect> select(new PlannedSelect(session, std::move(snapshot)));
  ASSIGN_OR_RETURN(select->chosen_,
                   ChoosePlan(session, select->context_, select->snapshot_.query, options));
  select->planning_seconds_ = watch.seconds();
  select->is_standing_ = options.is_micro_batch;
  return select;
}

PlanWithAccuracy PlannedSelect::Replanner() {
  if (is_standing_ || NodeOf(snapshot_.query).settings.accuracy != Accuracy()) return {};
  return [this](const Accuracy& accuracy) -> absl::StatusOr<QueryPlan> {
    QueryContext context = context_.Detached();
    ASSIGN_OR_RETURN(
        ChosenPlan chosen,
        ChoosePlan(session_, context, snapshot_.query.With(accuracy), {BindMode::kCheckTypes}));
    return std::move(chosen.plan);
  };
}

absl::StatusOr<std::shared_ptr<internal::ResultData>> PlannedSelect::Run(const Share& share) {
  auto data = NewResultData(session_, snapshot_.catalog, snapshot_.query);
  data->asked = snapshot_.dated;
  data->box_origins = BoxOriginsOf(chosen_.plan);
  FoundEvents events(
      chosen_.plan.root, session_.monitor().progress,
      std::make_shared<Result>(NewResultData(session_, snapshot_.catalog, snapshot_.query)));
  context_.events = &events;
  const absl::Cleanup forget_events = [this] { context_.events = nullptr; };
  ASSIGN_OR_RETURN(data->report,
                   RunPlan(
                       session_, context_, chosen_, NodeOf(snapshot_.query).settings,
                       [&](Batch rows) { return data->rows.Add(std::move(rows)); }, Replanner()));
  data->report.stats.seconds += planning_seconds_;
  AddShare(share.stats, data->report.stats);
  std::vector<std::string>& warnings = data->report.warnings;
  for (const std::string& warning : share.warnings) {
    if (std::ranges::count(warnings, warning) == 0) session_.Warn(warnings, warning);
  }
  return data;
}

absl::StatusOr<std::vector<Result>> SelectMany(Session& session, std::span<const Query> queries) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  const auto in_query = [](std::size_t i, const absl::Status& error) {
    return error.code() == kStopped ? error : Prefixed(error, "query ", i + 1, ": ");
  };
  const QueryPlan alone;
  std::vector<std::unique_ptr<PlannedSelect>> selects;
  std::vector<const QueryPlan*> plans;
  for (const Query& query : queries) {
    const absl::StatusOr<Snapshot> snapshot = TakeSnapshot(session, query, catalog);
    auto select = snapshot.ok() ? PlannedSelect::Of(session, *snapshot) : snapshot.status();
    RETURN_IF_ERROR(in_query(selects.size(), select.status()));
    selects.push_back(*std::move(select));
    // The pass has one catalog, and needs a cache that keeps what it is given.
    plans.push_back(snapshot->catalog == catalog && !session.read_only() ? &selects.back()->plan()
                                                                         : &alone);
  }
  QueryContext context = session.ContextFor(catalog);
  ASSIGN_OR_RETURN(const std::vector<Share> shares, RunSharedPass(plans, 2, context));
  std::vector<Result> results;
  for (std::size_t i = 0; i < selects.size(); ++i) {
    const auto data = std::exchange(selects[i], nullptr)->Run(shares[i]);
    RETURN_IF_ERROR(in_query(i, data.status()));
    results.emplace_back(*data);
  }
  return results;
}

}  // namespace viva
