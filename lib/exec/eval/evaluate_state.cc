#include "exec/eval/evaluate_state.h"

#include <algorithm>

#include "exec/operators/zone_map_filter.h"

namespace viva {

EvaluateState::EvaluateState(node::Evaluate evaluate, Feed feed, const QueryContext& query)
    : node(std::move(evaluate)),
      context{query.catalog(),
              query.video_source(),
              query.metrics,
              query.measurements(),
              query.budget,
              query.environment().MakeFrameProvider(call_exprs, query),
              Sounds(*query.catalog(), query.video_source(), query.metrics.get(),
                     query.environment().threads()),
              std::make_shared<Intermediates>(&query.store().intermediates, query.store().claims)},
      store(query.store()),
      join_tables(query.join_tables),
      keeps_rows_over_budget(feed == Feed::kSubplan),
      adaptive_filter(query.measurements(), query.metrics) {
  Environment::Dispatch dispatch = query.environment().DispatchFor(call_exprs, context);
  morsels = std::move(dispatch.morsels);
  for (const ExprPtr& call : call_exprs) {
    std::unique_ptr<CallExecutor>& executor = dispatch.executors[calls.size()];
    decodes |= call->reads_pixels() && executor->needs_frames();
    calls.emplace_back(*call, Wanted{node.details.at(call->id), ZoneTestFor(node.filter, call)},
                       std::move(executor), context, store);
  }
  if (std::ranges::any_of(call_exprs, &BoundExpr::is_edited))
    stored_edits = store.results.VersionsOf(kStoredImage);
  if (decodes && !traits.without_pixels && stored_edits.empty() && context.frames->reads_bytes()) {
    constexpr std::size_t kMostTasksAhead = 256;
    prefetcher.emplace(context.video_source, node.may_stop_early || context.budget
                                                 ? query.environment().threads()
                                                 : kMostTasksAhead);
  }
}

}  // namespace viva
