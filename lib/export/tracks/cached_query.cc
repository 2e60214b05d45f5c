#include "export/tracks/cached_query.h"

#include <numeric>

#include "exec/environment.h"

namespace viva {
namespace {

class RefusingExecutor final : public CallExecutor {
 public:
  using CallExecutor::CallExecutor;

  bool needs_frames() const override { return false; }

  void Run(const CallRows& rows, const Frames& /*frames*/, Sink sink) override {
    Rows all(rows.size);
    std::iota(all.begin(), all.end(), 0);
    sink(all, AsFatal(QueryError("the results of ", name_, " are not in the cache")), false);
  }
};

class CacheOnlyEnvironment final : public Environment {
 public:
  using Environment::Environment;

  Dispatch DispatchFor(const ExprList& calls, CallContext& context) override {
    return DispatchTo<RefusingExecutor>(calls, context);
  }
};

}  // namespace

absl::Status RunFromCache(Session& session, const internal::ResultData& data, QueryNode query,
                          RowReader read) {
  session.UseZone(data.zone);
  if (data.query) query.settings = NodeOf(*data.query).settings;
  QueryContext context(
      data.catalog, session.store(), session.monitor(), session.video_source(),
      std::make_shared<CacheOnlyEnvironment>(session.pool(), nullptr, &session.indexes()),
      Measurements(&session.store().statistics));
  ASSIGN_OR_RETURN(const ChosenPlan chosen,
                   ChoosePlan(session, context, MakeQuery(std::move(query))));
  return Execute(chosen.plan, context, [&](const Batch& batch) {
    for (std::size_t row = 0; row < batch.size; ++row) read(chosen.plan.root.columns, batch, row);
    return absl::OkStatus();
  });
}

}  // namespace viva
