#include "database/statements.h"

#include <algorithm>

#include "core/overloaded.h"
#include "database/result_data.h"
#include "database/schema.h"
#include "exec/execute.h"
#include "plan/explain.h"
#include "plan/planner.h"

namespace viva {
namespace {

using Use = FunctionCatalog::Use;
using RowList = std::vector<std::vector<Value>>;

absl::StatusOr<Result> Select(Session& session, const Query& query) {
  const Stopwatch watch;
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  // Any mistake in the query shows before a model is downloaded for it.
  const auto lacks_model = [&](const ModelBuiltin& builtin) {
    return !FindNamed(catalog->models, builtin.name);
  };
  if (std::ranges::any_of(ModelBuiltins(), lacks_model)) {
    RETURN_IF_ERROR(
        PlanQuery(query, *catalog, session.functions.RegistryFor(*catalog, Use::kCheckTypes))
            .status());
  }
  ASSIGN_OR_RETURN(const Plan plan,
                   PlanQuery(query, *catalog, session.functions.RegistryFor(*catalog, Use::kRun)));
  QueryContext context{catalog, *session.store, session.pool, session.monitor};
  absl::StatusOr<std::vector<Batch>> batches = Execute(plan, context);
  const std::vector<std::string> warnings = context.tally->warnings();
  for (const std::string& warning : warnings) session.Log(LogLevel::kWarning, warning);
  RETURN_IF_ERROR(batches.status());
  Stats stats = context.tally->stats();
  stats.seconds = watch.seconds();
  return MakeResult({plan.columns, *std::move(batches), stats, warnings, catalog, session.store});
}

absl::StatusOr<Result> ExplainQuery(Session& session, const Query& query) {
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  ASSIGN_OR_RETURN(
      const Plan plan,
      PlanQuery(query, *catalog, session.functions.RegistryFor(*catalog, Use::kCheckTypes)));
  RowList rows;
  for (const std::string& line : Explain(plan)) rows.push_back({line});
  return MakeResult({{"plan", Type::Text()}}, rows);
}

absl::StatusOr<Result> ShowTables(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  RowList rows;
  for (const Table& table : catalog->tables) rows.push_back({table.name});
  std::ranges::sort(rows, {}, [](const auto& row) { return row[0].ToString(); });
  return MakeResult({{"name", Type::Text()}}, rows);
}

absl::StatusOr<Result> ShowModels(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  RowList rows;
  for (const ModelEntry& model : catalog->models)
    rows.push_back({model.name, model.task, model.source, model.version});
  const Type text = Type::Text();
  return MakeResult({{"name", text}, {"task", text}, {"source", text}, {"version", text}}, rows);
}

absl::StatusOr<Result> Done(const absl::Status& status) {
  RETURN_IF_ERROR(status);
  return MakeResult({}, {});
}

}  // namespace

absl::StatusOr<Result> RunStatement(Session& session, const Statement& statement) {
  return std::visit(
      Overloaded{
          [&](const statement::Select& select) { return Select(session, select.query); },
          [&](const statement::Explain& explain) { return ExplainQuery(session, explain.query); },
          [&](const statement::ShowTables&) { return ShowTables(session); },
          [&](const statement::ShowModels&) { return ShowModels(session); },
          [&](const statement::Describe& describe) { return Describe(session, describe); },
          [&](const statement::AddColumn& add) { return Done(AddColumn(session, add)); },
          [&](const statement::DropColumn& drop) { return Done(DropColumn(session, drop)); },
          [&](const statement::DropTable& drop) { return Done(DropTable(session, drop)); },
          [&](const auto& about_functions) {
            return Done(session.functions.Execute(about_functions));
          },
      },
      statement);
}

}  // namespace viva
