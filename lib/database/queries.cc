#include "database/queries.h"

#include <algorithm>

#include "core/stopwatch.h"
#include "functions/models.h"
#include "plan/planner.h"

namespace viva {

using Use = FunctionCatalog::Use;

absl::StatusOr<std::vector<Field>> CheckQuery(Session& session, const Catalog& catalog,
                                              const Query& query) {
  ASSIGN_OR_RETURN(const QueryPlan plan,
                   PlanQuery(query, catalog, session.VocabularyFor(catalog, Use::kCheckTypes)));
  return plan.root.columns;
}

absl::StatusOr<QueryReport> RunQuery(Session& session,
                                     const std::shared_ptr<const Catalog>& catalog,
                                     const Query& query, Sink sink,
                                     std::span<const Field> convert_to) {
  const Stopwatch watch;
  // Any mistake in the query shows before a model is downloaded for it.
  const auto lacks_model = [&](const ModelBuiltin& builtin) {
    return !FindNamed(catalog->models, builtin.name);
  };
  if (std::ranges::any_of(ModelBuiltins(), lacks_model))
    RETURN_IF_ERROR(CheckQuery(session, *catalog, query).status());
  ASSIGN_OR_RETURN(
      const QueryPlan plan,
      PlanQuery(query, *catalog, session.VocabularyFor(*catalog, Use::kRun), convert_to));

  QueryContext context{catalog, *session.store, session.pool, session.monitor};
  const absl::Status status = Execute(plan, context, sink);
  QueryReport report{plan.root.columns, context.tally->stats(), context.tally->warnings()};
  for (const std::string& warning : report.warnings) session.Log(LogLevel::kWarning, warning);
  RETURN_IF_ERROR(status);
  report.stats.seconds = watch.seconds();
  return report;
}

}  // namespace viva
