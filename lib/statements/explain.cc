#include "statements/statements.h"

#include <cmath>
#include <optional>

#include "absl/strings/str_format.h"
#include "engine/result_data.h"
#include "engine/snapshot.h"
#include "optimizer/plan_choice.h"
#include "optimizer/samples.h"
#include "plan/hints.h"
#include "plan/outline.h"

namespace viva {
namespace {

struct Figures {
  std::optional<double> rows;
  std::optional<PlanCost::Work> calls;
  std::optional<double> seconds;
  double charged = calls ? calls->dollars : 0;  // The dollars that services charge.
};

// The rows of EXPLAIN, with actual figures beside the forecast if there are any.
class Report {
 public:
  Report(double hourly_price, const PlanCost& forecast, const std::optional<PlanCost>& actual)
      : hourly_price_(hourly_price), forecast_(forecast), actual_(actual) {}

  void AddPlan(const QueryPlan& plan) {
    const std::string_view qualifier = forecast_.Qualifier();
    Add(absl::StrCat("Total", qualifier.empty() ? "" : ", ", qualifier, ", at $", hourly_price_,
                     " an hour"),
        [&](const PlanCost& cost) {
          return Figures{CostOf(cost, &plan.root).rows, cost.Calls(), cost.seconds};
        });
    for (const OutlineLine& line : Outline(plan)) {
      if (!line.node) {
        Add(line.text);
        continue;
      }
      // An Estimate counts the work of the nodes below it as its own.
      const bool has_run = forecast_.nodes.contains(line.node);
      const bool has_calls = !CostOf(forecast_, line.node).functions.empty();
      Add(line.indent + line.text, [&](const PlanCost& cost) {
        const PlanCost::Node node = CostOf(cost, line.node);
        return Figures{has_run ? std::optional(node.rows) : std::nullopt, std::nullopt,
                       has_calls ? std::optional(node.seconds) : std::nullopt, node.dollars};
      });
      AddWork(line);
    }
  }

  void Add(const std::string& text, const Figures& expected = Figures(),
           const Figures& actual = {}) {
    const auto count = [](std::optional<double> number) {
      return number ? Value(std::llround(*number)) : Value();
    };
    const auto calls = [&](const Figures& of) {
      return of.calls ? count(of.calls->count) : Value();
    };
    const auto seconds = [](const Figures& of) {
      return of.seconds ? RoundForecast(*of.seconds) : Value();
    };
    const Value dollars =
        expected.seconds
            ? RoundForecast(*expected.seconds * hourly_price_ / 3600 + expected.charged)
            : Value();
    const PlanCost::Work work = expected.calls.value_or(PlanCost::Work());
    const Value cached = work.count + work.cached > 0
                             ? RoundForecast(work.cached / (work.count + work.cached))
                             : Value();
    rows_.push_back(
        {text, count(expected.rows), calls(expected), cached, seconds(expected), dollars});
    if (actual_)
      rows_.back().insert(rows_.back().end(), {count(actual.rows), calls(actual), seconds(actual)});
  }

  absl::StatusOr<Result> Finish(QueryReport report) const {
    const Type count = Type::BigInt();
    const Type number = Type::Double();
    std::vector<Field> columns = {{"plan", Type::Text()}, {"rows", count},     {"calls", count},
                                  {"cached", number},     {"seconds", number}, {"dollars", number}};
    if (actual_)
      columns.insert(columns.end(),
                     {{"actual_rows", count}, {"actual_calls", count}, {"actual_seconds", number}});
    return MakeResult(std::move(columns), rows_, std::move(report));
  }

 private:
  static PlanCost::Node CostOf(const PlanCost& cost, const Plan* node) {
    const auto found = cost.nodes.find(node);
    return found == cost.nodes.end() ? PlanCost::Node() : found->second;
  }

  void Add(const std::string& text, absl::FunctionRef<Figures(const PlanCost&)> figures) {
    Add(text, figures(forecast_), actual_ ? figures(*actual_) : Figures());
  }

  void AddWork(const OutlineLine& line) {
    PlanCost::Node seen = CostOf(forecast_, line.node);
    PlanCost::Node also = actual_ ? CostOf(*actual_, line.node) : PlanCost::Node();
    seen.functions.merge(also.functions);
    for (const auto& [name, work] : seen.functions) {
      Add(absl::StrCat(line.indent, "  - call ", name, work.measured ? "" : " (never measured)"),
          [&](const PlanCost& cost) {
            const PlanCost::Work own = CostOf(cost, line.node).functions[name];
            return Figures{std::nullopt, own, own.seconds};
          });
    }
    for (const auto& [name, share] : actual_ ? also.proxies : seen.proxies) {
      const std::string rating =
          std::isnan(share) ? "not rated yet"
                            : absl::StrFormat("explains %.0f%% of the variance", 100 * share);
      Add(absl::StrCat(line.indent, "  - proxy ", name, ": ", rating));
    }
    const auto add_step = [&](const char* text, PlanCost::Work PlanCost::Node::* step) {
      if ((seen.*step).count + (also.*step).count == 0) return;
      Add(line.indent + text, [&](const PlanCost& cost) {
        const PlanCost::Work own = CostOf(cost, line.node).*step;
        return Figures{own.count, std::nullopt, own.seconds};
      });
    };
    add_step("  - encode", &PlanCost::Node::encoding);
    add_step("  - decode", &PlanCost::Node::decoding);
  }

  double hourly_price_;
  const PlanCost& forecast_;
  const std::optional<PlanCost>& actual_;
  std::vector<std::vector<Value>> rows_;
};

void AddHints(const QueryPlan& plan, const Settings& settings, const QueryContext& context,
              Report& report) {
  const auto [deciding, ordering] = HintsIn(plan);
  HintNames seen;
  for (const Table* table : context.catalog()->AllTables()) {
    for (const HintEntry& hint : table->hints) {
      if (!seen.insert(hint.name).second) continue;
      std::string use;
      if (deciding.contains(hint.name)) {
        const Mean error = context.measurements().ErrorOf(hint);
        use = error.count > 0 ? absl::StrFormat("wrong on %.3g%% of rows", 100 * error.value_or(0))
                              : "never checked";
      } else if (ordering.contains(hint.name)) {
        use = "a proxy";
      } else if (IsNamed(settings, hint.name)) {
        use = "has no bearing on this query";
      }
      if (!use.empty())
        report.Add(absl::StrCat("Hint ", hint.name, ", ", use, ": ", AssertionOf(hint)));
    }
  }
}

}  // namespace

absl::StatusOr<Result> Explain(Session& session, const Query& query, bool analyze) {
  ASSIGN_OR_RETURN(const Snapshot snapshot, TakeSnapshot(session, query));
  QueryContext context = session.ContextFor(snapshot.catalog);
  ASSIGN_OR_RETURN(const ChosenPlan chosen,
                   ChoosePlan(session, context, snapshot.query,
                              {analyze ? BindMode::kRun : BindMode::kCheckTypes}));
  context.proxy_rating = ProxyRating::kAllRows;
  ASSIGN_OR_RETURN(const PlanCost forecast, Forecast(chosen.plan, context, kForecast));

  const Settings& settings = NodeOf(query).settings;
  std::optional<PlanCost> actual;
  QueryReport ran;
  if (analyze) {
    context.profile = std::make_shared<Profile>();
    ASSIGN_OR_RETURN(ran, RunPlan(session, context, chosen, settings,
                                  [](const Batch&) { return absl::OkStatus(); }));
    actual.emplace(ActualCost(chosen.plan, context)).seconds = ran.stats.seconds;
  }

  Report report(session.HourlyPrice(), forecast, actual);
  report.AddPlan(chosen.plan);
  if (!forecast.assumption.empty()) report.Add("The forecast assumes that " + forecast.assumption);
  AddHints(chosen.plan, settings, context, report);
  for (const auto& [hint, reason] : chosen.unused_hints)
    report.Add(absl::StrCat("Hint ", hint, " is not used: ", reason));
  for (const auto& model : chosen.models)
    report.Add(absl::StrCat("Model ", model.model, " for ", model.function, ", of accuracy ",
                            model.accuracy));
  for (const ChosenPlan::Rejected& other : chosen.rejected) {
    report.Add(absl::StrCat("Rejected: the plan ", other.description,
                            other.is_partial ? ", at least" : ""),
               Figures{std::nullopt, other.calls, other.seconds});
  }
  return report.Finish(std::move(ran));
}

absl::StatusOr<Result> ExplainSample(Session& session, const Query& query, std::int64_t frames) {
  if (frames < 1) return QueryError("a sample takes 1 frame or more, not ", frames);
  const Stopwatch watch;
  ASSIGN_OR_RETURN(const Snapshot snapshot, TakeSnapshot(session, query));
  QueryContext context = session.ContextFor(snapshot.catalog);
  ASSIGN_OR_RETURN(const ChosenPlan chosen, ChoosePlan(session, context, snapshot.query));
  ASSIGN_OR_RETURN(Trial trial, TryOnSample(chosen.plan, frames, context));

  const auto data = NewResultData(session, snapshot.catalog, snapshot.query);
  for (Batch& rows : trial.rows) RETURN_IF_ERROR(data->rows.Add(std::move(rows)));
  data->report = ReportOn(session, context, watch);
  data->report.columns = std::move(trial.columns);
  return Result(data);
}

const bool kExplain = RegisterStatement({"EXPLAIN"}, [](const StatementParser& in) {
  if (const auto frames = in.ParseSample())
    return Defer(ExplainSample, in.query.ParseQuery(), *frames);
  const bool analyze = in.tokens.Accept("ANALYZE") || in.tokens.Accept("ANALYSE");
  return Defer(Explain, in.query.ParseQuery(), analyze);
});

}  // namespace viva
