#include "engine/queries.h"

#include <algorithm>

#include "core/images.h"
#include "engine/preparer.h"
#include "engine/snapshot.h"
#include "optimizer/accuracy.h"
#include "plan/hints.h"
#include "plan/nodes.h"
#include "plan/planner.h"

namespace viva {
namespace {

std::set<std::string> TablesIn(const QueryPlan& plan) {
  std::set<std::string> names;
  ForEachNode(plan, [&](const Plan& part) {
    std::visit(
        [&](const auto& node) {
          if constexpr (requires { node.table->name; }) {
            if (node.table) names.insert(node.table->name);
          }
        },
        part.node);
  });
  return names;
}

}  // namespace

absl::StatusOr<std::vector<Field>> CheckQuery(Session& session, const Catalog& catalog,
                                              const Query& query) {
  ASSIGN_OR_RETURN(const QueryPlan plan, PlanQuery(query, catalog, session.BindContextFor(catalog),
                                                   {.general_hints = HintNames()}));
  return plan.root.columns;
}

absl::StatusOr<ChosenPlan> ChoosePlan(Session& session, QueryContext& context, const Query& query,
                                      const ChoiceOptions& options) {
  Preparer binder(session, context);
  ASSIGN_OR_RETURN(ChosenPlan chosen,
                   ChoosePlan(binder, context, query, session.HourlyPrice(), options));
  for (const std::string& hint : chosen.contradicted_hints) {
    session.Log(LogLevel::kInfo, "the hint ", hint, " is wrong on some rows, so it is used only ",
                "where it is named; CHECK HINT ", hint, " lists them");
  }
  return chosen;
}

absl::StatusOr<std::vector<std::string>> FunctionsReachedBy(Session& session, const Query& query) {
  ASSIGN_OR_RETURN(const Snapshot snapshot, TakeSnapshot(session, query));
  const Catalog& catalog = *snapshot.catalog;
  const BindContext bind_context = session.BindContextFor(catalog);
  ASSIGN_OR_RETURN(const QueryPlan plan, PlanQuery(snapshot.query, catalog, bind_context));
  std::set<std::string> names;
  for (const Provenance::Call& call : CallsOf(plan)) names.insert(call.key.function);
  // Validating a chain of hints calls its middle, which the plan may pass over.
  for (const Table* table : TablesScanned(plan)) {
    for (const HintEntry& hint : table->hints) {
      const absl::StatusOr<BoundHint> bound = BindHint(hint, *table, bind_context);
      if (!bound.ok()) continue;
      for (const ExprPtr& call : CallsIn({bound->premise, bound->target}))
        names.insert(call->function->signature().name);
    }
  }
  if (NodeOf(query).settings.accuracy.model_accuracy) {
    for (const AccuracyEntry& entry : AccuraciesIn(catalog)) names.insert(entry.model);
  }
  return std::vector(names.begin(), names.end());
}

absl::StatusOr<QueryReport> RunQuery(Session& session,
                                     const std::shared_ptr<const Catalog>& catalog,
                                     const Query& query, Sink sink,
                                     std::span<const Field> convert_to, HintUse hints) {
  const Stopwatch watch;
  QueryContext context = session.ContextFor(catalog);
  ASSIGN_OR_RETURN(const ChosenPlan chosen,
                   ChoosePlan(session, context, query, {.hints = hints, .convert_to = convert_to}));
  ASSIGN_OR_RETURN(QueryReport report,
                   RunPlan(session, context, chosen, NodeOf(query).settings, sink));
  report.stats.seconds = watch.seconds();
  return report;
}

absl::StatusOr<QueryReport> RunPlan(Session& session, QueryContext& context,
                                    const ChosenPlan& chosen, const Settings& settings, Sink sink,
                                    const PlanWithAccuracy& plan_with) {
  const Stopwatch watch;
  session.monitor().progress = {};
  AdviseIfLong(chosen.plan, context, session.options(), plan_with);
  if (IsApproximate(settings))
    context.query_metrics().WithFindings(
        [](QueryMetrics::Findings& found) { found.sampled.emplace(); });
  Provenance provenance{CallsOf(chosen.plan), TablesIn(chosen.plan)};
  for (const Provenance::Call& call : provenance.calls)
    context.store().results.NoteTables(call.key, provenance.tables);
  const absl::Status status = Execute(chosen.plan, context, sink);
  QueryReport report = ReportOn(session, context, watch);
  RETURN_IF_ERROR(status);

  GuaranteeParts guarantee = context.metrics->guarantee();
  for (const std::string& hint : HintsIn(chosen.plan).deciding) {
    if (IsNamed(settings, hint)) guarantee.hints.insert(hint);
  }
  report.columns = chosen.plan.root.columns;
  for (Field& column : report.columns) {
    if (IsImage(column.type)) column.type = Type::Image();
  }
  for (const AccuracyEntry& model : chosen.models)
    guarantee.models.emplace_back(model.model, model.function);
  report.guarantee = guarantee.Describe();
  context.query_metrics().WithFindings([&](QueryMetrics::Findings& found) {
    provenance.videos = found.videos;
    provenance.sampled = found.sampled;
  });
  report.provenance = std::move(provenance);
  return report;
}

ExprList AllCallsIn(const QueryPlan& plan) {
  ExprList calls;
  ForEachNode(plan, [&](const Plan& part) {
    if (const auto* evaluate = std::get_if<node::Evaluate>(&part.node))
      std::ranges::copy(AllCallsIn(*evaluate), std::back_inserter(calls));
  });
  return calls;
}

std::vector<Provenance::Call> CallsOf(const QueryPlan& plan) {
  std::vector<Provenance::Call> calls;
  std::set<std::string> digests;
  for (const ExprPtr& call : AllCallsIn(plan)) {
    if (CallKey key(*call); digests.insert(key.digest).second)
      calls.push_back({call->name, std::move(key)});
  }
  return calls;
}

std::vector<std::string> EmbeddersOf(const QueryReport& report, const Catalog& catalog) {
  if (!report.provenance) return {};
  std::set<std::string> embedders;
  for (const Provenance::Call& call : report.provenance->calls) {
    if (call.key.type == Type::Vector()) embedders.insert(EmbedderOf(call.key));
  }
  const bool has_called = !embedders.empty();
  for (const Table* table : catalog.AllTables()) {
    if (has_called || !report.provenance->tables.contains(table->name)) continue;
    for (const RowChunk& chunk : table->chunks)
      embedders.insert(chunk.embedders.begin(), chunk.embedders.end());
  }
  return {embedders.begin(), embedders.end()};
}

absl::StatusOr<QueryReport> FindIntervals(Session& session,
                                          const std::shared_ptr<const Catalog>& catalog,
                                          const Table& table, QueryNode rows,
                                          std::map<const Video*, TimeIntervals>& found) {
  if (rows.settings.accuracy != Accuracy())
    return QueryError("a change to a table cannot be approximate");
  absl::flat_hash_map<std::string, const Video*> videos;
  for (const Video& video : table.videos) videos[video.source] = &video;
  const auto add = [&](const Batch& batch) {
    for (std::size_t row = 0; row < batch.size; ++row) {
      const Window window = batch.columns[0].Get(row).As<Window>();
      found[videos.at(window.video)].emplace_back(window.start, window.end);
    }
    return absl::OkStatus();
  };
  return RunQuery(session, catalog, MakeQuery(std::move(rows)).Select({"time_window"}), add);
}

QueryReport ReportOn(const Session& session, const QueryContext& context, const Stopwatch& watch) {
  QueryReport report{{},
                     context.metrics->stats(),
                     context.metrics->warnings(),
                     context.metrics->guarantee().Describe()};
  report.stats.bytes_fetched += context.video_source().files->network().TakeBytesFetched();
  report.stats.seconds = watch.seconds();
  for (const std::string& warning : report.warnings) session.Log(LogLevel::kWarning, warning);
  return report;
}

}  // namespace viva
