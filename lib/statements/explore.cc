// EXPLORE: a query's plans with and without each hint, priced and tried on the same frames.

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_join.h"
#include "core/values.h"
#include "engine/result_data.h"
#include "engine/snapshot.h"
#include "optimizer/plan_choice.h"
#include "optimizer/samples.h"
#include "plan/hints.h"
#include "statements/statements.h"
#include "stats/binomial.h"

namespace viva {
namespace {

constexpr std::int64_t kDefaultComparedRows = 200;
constexpr std::size_t kMostDifferencesListed = 12;

QueryNode WithoutHints(QueryNode query) {
  query.settings.hints.clear();
  query.settings.no_hints = false;
  for (SourceNode& source : query.from) {
    for (auto& inner : source.subqueries) inner = SharedNodeOf(MakeQuery(WithoutHints(*inner)));
  }
  return query;
}

// The sets of hints to try: none, each alone, all but each, and all.
std::vector<HintNames> Combinations(const HintNames& all) {
  std::vector<HintNames> sets(1);
  const auto add = [&](const HintNames& set) {
    if (std::ranges::find(sets, set) == sets.end()) sets.push_back(set);
  };
  for (const std::string& hint : all) add({hint});
  for (const std::string& hint : all) {
    HintNames others = all;
    others.erase(hint);
    add(others);
  }
  add(all);
  return sets;
}

struct Verdict {
  bool passes = false;
  Value place;  // The video, time and frame of the row.
};

// Compares a plan's verdicts on the sample with those of the plan that has no hint.
struct Comparison {
  Comparison(std::span<const Verdict> exact, std::span<const Verdict> hinted) {
    for (std::size_t i = 0; i < exact.size(); ++i) {
      if (exact[i].passes && hinted[i].passes) ++kept;
      if (exact[i].passes != hinted[i].passes)
        (exact[i].passes ? lost : gained).push_back(exact[i].place);
    }
  }

  // The share kept / (kept + wrong), and a lower confidence bound on it.
  std::pair<Value, Value> ShareBeside(const Value::List& wrong, bool is_certain) const {
    const std::int64_t all = kept + std::ssize(wrong);
    if (all == 0) return {};
    const double share = static_cast<double>(kept) / static_cast<double>(all);
    return {share, is_certain ? share : BinomialBounds(kept, all, kDefaultConfidence).low};
  }

  std::int64_t kept = 0;
  Value::List gained;
  Value::List lost;
};

Value::List FewOf(const Value::List& all) {
  const std::size_t count = std::min(all.size(), kMostDifferencesListed);
  Value::List few;
  for (std::size_t i = 0; i < count; ++i) few.push_back(all[i * all.size() / count]);
  return few;
}

std::vector<Field> ExplorationColumns() {
  const Type count = Type::BigInt();
  const Type number = Type::Double();
  const Type frames = Type::List(
      Type::Struct({{"video", Type::Text()}, {"time", number}, {"frame", Type::Image()}}));
  return {{"hints", Type::Text()},   {"calls", count},       {"seconds", number},
          {"dollars", number},       {"checked", count},     {"matches", count},
          {"gained", count},         {"lost", count},        {"precision", number},
          {"precision_low", number}, {"recall", number},     {"recall_low", number},
          {"gained_frames", frames}, {"lost_frames", frames}};
}

struct HintedPlan {
  HintNames hints;
  QueryPlan plan;
  PlanCost cost;
};

// Plans the query with each combination of the hints that bear on it. The first has no hint.
absl::StatusOr<std::vector<HintedPlan>> PlanCandidates(Session& session, QueryContext& context,
                                                       QueryNode query) {
  const auto plan_with = [&](const HintNames& hints, BindMode mode) {
    query.settings.hints.assign(hints.begin(), hints.end());
    return ChoosePlan(session, context, MakeQuery(query), {mode, HintUse::kNamed});
  };
  ASSIGN_OR_RETURN(const ChosenPlan plain, plan_with({}, BindMode::kCheckTypes));
  ASSIGN_OR_RETURN(const Table* table, TableToSample(plain.plan));
  HintNames all;
  for (const HintEntry& hint : table->hints) all.insert(hint.name);
  ASSIGN_OR_RETURN(const ChosenPlan hinted, plan_with(all, BindMode::kCheckTypes));
  auto [bearing, ordering] = HintsIn(hinted.plan);
  bearing.merge(ordering);
  std::vector<HintedPlan> candidates;
  for (const HintNames& hints : Combinations(bearing)) {
    ASSIGN_OR_RETURN(ChosenPlan chosen, plan_with(hints, BindMode::kRun));
    if (TableToSample(chosen.plan).value_or(nullptr) != table)
      return QueryError("EXPLORE takes a query that runs functions on one video table");
    candidates.push_back({hints, std::move(chosen.plan)});
  }
  return candidates;
}

// Forecasts the plan, first running it on a few frames if a function has never been measured.
absl::StatusOr<PlanCost> MeasuredForecast(const QueryPlan& plan, QueryContext& context) {
  ASSIGN_OR_RETURN(PlanCost cost, Forecast(plan, context, kForecast));
  if (cost.Calls().measured) return cost;
  RETURN_IF_ERROR(TryOnSample(plan, kFramesToMeasure, context).status());
  return Forecast(plan, context, kForecast);
}

absl::StatusOr<std::vector<Verdict>> VerdictsOf(const QueryPlan& plan, const FrameList& sample,
                                                QueryContext& context) {
  ASSIGN_OR_RETURN(const Trial trial, TryConditions(plan, sample, context));
  std::vector<Verdict> verdicts;
  for (const Batch& batch : trial.rows) {
    for (std::size_t row = 0; row < batch.size; ++row) {
      const Value frame = FromHandle(sample.at(verdicts.size()));
      verdicts.push_back({batch.columns[Trial::kMatches].IsTrue(row),
                          Value::Struct{{"video", "time", "frame"},
                                        {batch.columns[Trial::kVideo].Get(row),
                                         batch.columns[Trial::kTime].Get(row), frame}}});
    }
  }
  return verdicts;
}

}  // namespace

absl::StatusOr<Result> Explore(Session& session, const Query& asked,
                               std::optional<std::int64_t> sample_size) {
  const std::int64_t frames = sample_size.value_or(kDefaultComparedRows);
  if (frames < 1) return QueryError("a sample takes 1 frame or more, not ", frames);
  const Stopwatch watch;
  ASSIGN_OR_RETURN(const Snapshot snapshot, TakeSnapshot(session, asked));
  QueryContext context = session.ContextFor(snapshot.catalog);
  ASSIGN_OR_RETURN(std::vector<HintedPlan> candidates,
                   PlanCandidates(session, context, WithoutHints(NodeOf(snapshot.query))));
  // All plans are priced before the sample fills the cache.
  for (HintedPlan& candidate : candidates) {
    ASSIGN_OR_RETURN(candidate.cost, MeasuredForecast(candidate.plan, context));
  }
  std::set<std::int64_t> open;
  for (const HintedPlan& candidate : candidates) {
    ASSIGN_OR_RETURN(const FrameList own, FramesInDoubt(candidate.plan, context));
    open.insert(own.begin(), own.end());
  }
  const FrameList sample = SpreadSample({open.begin(), open.end()}, frames);

  std::vector<std::vector<Value>> rows;
  ASSIGN_OR_RETURN(const auto exact, VerdictsOf(candidates[0].plan, sample, context));
  for (const auto& [hints, plan, cost] : candidates) {
    std::vector<Value>& row = rows.emplace_back(std::vector<Value>{
        hints.empty() ? "no hint" : absl::StrJoin(hints, ", "), std::llround(cost.Calls().count),
        RoundForecast(cost.seconds),
        RoundForecast(cost.seconds * session.HourlyPrice() / 3600 + cost.Calls().dollars)});
    // The figures of a dry run that was cut short would make its plan look cheap.
    if (cost.is_partial) std::fill(row.begin() + 1, row.end(), Value());
    if (!ConditionsShowAllHints(plan)) {
      row.resize(ExplorationColumns().size());
      continue;
    }
    ASSIGN_OR_RETURN(const auto verdicts, VerdictsOf(plan, sample, context));
    const Comparison seen(exact, verdicts);
    const bool is_certain = hints.empty() || sample.size() == open.size();
    const auto [precision, precision_low] = seen.ShareBeside(seen.gained, is_certain);
    const auto [recall, recall_low] = seen.ShareBeside(seen.lost, is_certain);
    row.insert(row.end(), {sample.size(), seen.kept + std::ssize(seen.gained), seen.gained.size(),
                           seen.lost.size(), precision, precision_low, recall, recall_low,
                           FewOf(seen.gained), FewOf(seen.lost)});
  }

  const auto data = NewResultData(session, snapshot.catalog, snapshot.query);
  data->report = ReportOn(session, context, watch);
  data->report.columns = ExplorationColumns();
  data->report.guarantee = {"best-effort",
                            {},
                            "Costs are forecasts, and accuracy is measured on a sample, against "
                            "the plan with no hint."};
  RETURN_IF_ERROR(data->rows.Add(Batch::Of(data->report.columns, rows)));
  return Result(data);
}

const bool kExplore = RegisterStatement({"EXPLORE"}, [](const StatementParser& in) {
  const std::optional<std::int64_t> frames = in.ParseSample();
  return Defer(Explore, in.query.ParseQuery(), frames);
});

}  // namespace viva
