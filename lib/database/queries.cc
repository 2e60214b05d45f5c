#include "database/queries.h"

#include "absl/strings/str_join.h"
#include "core/images.h"
#include "database/advice.h"
#include "database/plan_choice.h"
#include "plan/planner.h"
#include "plan/steps.h"

namespace viva {
namespace {

using Use = FunctionCatalog::Use;

Guarantee GuaranteeFor(const Tally& tally, const HintNames& hints,
                       std::span<const AccuracyEntry> models) {
  std::optional<Guarantee> promise = tally.promise();
  if (!tally.stats().failed.empty()) {
    if (!promise) promise = {"best-effort", {}, "Best effort: rows may be missing, or hold NULL."};
    promise->sentence.insert(promise->sentence.size() - 1,
                             ", with failed calls counted as unknown");
  }
  if (!tally.damage().empty()) {
    if (!promise) promise = {"best-effort", {}, "Best effort: rows may be missing, wrong or NULL."};
    promise->sentence.insert(promise->sentence.size() - 1,
                             ", with some video that could not be decoded");
  }
  Guarantee guarantee = promise.value_or(QueryReport().guarantee);
  if (!hints.empty()) {
    const bool several = hints.size() > 1;
    const std::string condition =
        absl::StrCat("if the hint", several ? "s " : " ", absl::StrJoin(hints, ", "),
                     several ? " hold" : " holds");
    if (promise) {
      guarantee.sentence.insert(guarantee.sentence.size() - 1, ", " + condition);
    } else {
      guarantee = {"hinted", {}, "Hinted: exact " + condition + "."};
    }
    guarantee.hints.assign(hints.begin(), hints.end());
  }
  for (const AccuracyEntry& model : models) {
    guarantee.sentence.insert(guarantee.sentence.size() - 1,
                              absl::StrCat(", with ", model.model, " for ", model.function));
  }
  return guarantee;
}

std::set<std::string> TablesIn(const QueryPlan& plan) {
  std::set<std::string> names;
  ForEachStep(plan, [&](const Plan& part) {
    std::visit(
        [&](const auto& step) {
          if constexpr (requires { step.table->name; }) {
            if (step.table) names.insert(step.table->name);
          }
        },
        part.step);
  });
  return names;
}

}  // namespace

absl::StatusOr<std::vector<Field>> CheckQuery(Session& session, const Catalog& catalog,
                                              const Query& query) {
  ASSIGN_OR_RETURN(const QueryPlan plan,
                   PlanQuery(query, catalog, session.VocabularyFor(catalog, Use::kCheckTypes),
                             {.general_hints = HintNames()}));
  return plan.root.columns;
}

absl::StatusOr<QueryReport> RunQuery(Session& session,
                                     const std::shared_ptr<const Catalog>& catalog,
                                     const Query& query, Sink sink,
                                     std::span<const Field> convert_to, HintUse hints) {
  const Stopwatch watch;
  QueryContext context = session.ContextFor(catalog);
  ASSIGN_OR_RETURN(const ChosenPlan chosen,
                   ChoosePlan(session, context, query, Use::kRun, convert_to, hints));
  ASSIGN_OR_RETURN(QueryReport report,
                   RunPlan(session, context, chosen, NodeOf(query).settings, sink));
  report.stats.seconds = watch.seconds();
  return report;
}

absl::StatusOr<QueryReport> RunPlan(Session& session, QueryContext& context,
                                    const ChosenPlan& chosen, const Settings& settings, Sink sink) {
  const Stopwatch watch;
  session.monitor.progress = {};
  AdviseIfLong(chosen.plan, context, session);
  if (settings.accuracy != Accuracy{.model_accuracy = settings.accuracy.model_accuracy})
    context.whole_tally->KeepSampled();
  Provenance provenance{CallsOf(chosen.plan), TablesIn(chosen.plan)};
  for (const Provenance::Call& call : provenance.calls)
    context.store.results.NoteTables(call.key, provenance.tables);
  const absl::Status status = Execute(chosen.plan, context, sink);
  QueryReport report = ReportOn(session, context, watch);
  RETURN_IF_ERROR(status);

  HintNames hints = context.tally->hints();
  for (const std::string& hint : HintsIn(chosen.plan).deciding) {
    if (IsNamed(settings, hint)) hints.insert(hint);
  }
  report.columns = chosen.plan.root.columns;
  for (Field& column : report.columns) {
    if (IsImage(column.type)) column.type = Type::Image();
  }
  report.guarantee = GuaranteeFor(*context.tally, hints, chosen.models);
  provenance.trail = context.whole_tally->trail();
  report.provenance = std::move(provenance);
  return report;
}

std::vector<Provenance::Call> CallsOf(const QueryPlan& plan) {
  std::vector<Provenance::Call> calls;
  std::set<std::string> digests;
  ForEachStep(plan, [&](const Plan& part) {
    const auto* evaluate = std::get_if<step::Evaluate>(&part.step);
    for (const TermPtr& call : evaluate ? AllCallsIn(*evaluate) : Terms()) {
      if (CallKey key(*call); digests.insert(key.digest).second)
        calls.push_back({call->name, std::move(key)});
    }
  });
  return calls;
}

absl::StatusOr<QueryReport> FindStretches(Session& session,
                                          const std::shared_ptr<const Catalog>& catalog,
                                          const Table& table, QueryNode rows,
                                          std::map<const Video*, Stretches>& found) {
  if (rows.settings.accuracy != Accuracy())
    return QueryError("a change to a table cannot be approximate");
  absl::flat_hash_map<std::string, const Video*> videos;
  for (const Video& video : table.videos) videos[video.source] = &video;
  return RunQuery(session, catalog, MakeQuery(std::move(rows)).Select({"time_window"}),
                  [&](const Batch& batch) {
                    for (std::size_t row = 0; row < batch.size; ++row) {
                      const Window window = batch.columns[0].Get(row).As<Window>();
                      found[videos.at(window.video)].emplace_back(window.start, window.end);
                    }
                    return absl::OkStatus();
                  });
}

QueryReport ReportOn(const Session& session, const QueryContext& context, const Stopwatch& watch) {
  QueryReport report{{},
                     context.tally->stats(),
                     context.tally->warnings(),
                     GuaranteeFor(*context.tally, context.tally->hints(), {})};
  report.stats.bytes_fetched += context.archive.files->network().TakeBytesFetched();
  report.stats.seconds = watch.seconds();
  for (const std::string& warning : report.warnings) session.Log(LogLevel::kWarning, warning);
  return report;
}

}  // namespace viva
