#include "database/queries.h"

#include "core/stopwatch.h"
#include "plan/planner.h"

namespace viva {
namespace {

using Use = FunctionCatalog::Use;

void AddScanned(const Plan& plan, std::vector<const Table*>& tables) {
  if (const auto* scan = std::get_if<step::Scan>(&plan.step)) tables.push_back(scan->table);
  for (const Plan& input : plan.inputs) AddScanned(input, tables);
}

// Plans the query without choosing any model, and gives the video tables that it reads.
absl::StatusOr<std::vector<const Table*>> TablesScanned(Session& session, const Catalog& catalog,
                                                        const Query& query) {
  ASSIGN_OR_RETURN(const QueryPlan plan,
                   PlanQuery(query, catalog, session.VocabularyFor(catalog, Use::kCheckTypes)));
  std::vector<const Table*> tables;
  AddScanned(plan.root, tables);
  for (const Side& side : plan.sides) AddScanned(side.rows, tables);
  return tables;
}

}  // namespace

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
  ASSIGN_OR_RETURN(const auto scanned, TablesScanned(session, *catalog, query));
  ASSIGN_OR_RETURN(
      const QueryPlan plan,
      PlanQuery(query, *catalog, session.VocabularyFor(*catalog, Use::kRun, scanned), convert_to));

  QueryContext context{catalog, *session.store, session.pool, session.monitor};
  const absl::Status status = Execute(plan, context, sink);
  QueryReport report{plan.root.columns, context.tally->stats(), context.tally->warnings()};
  for (const std::string& warning : report.warnings) session.Log(LogLevel::kWarning, warning);
  RETURN_IF_ERROR(status);
  report.stats.seconds = watch.seconds();
  return report;
}

}  // namespace viva
