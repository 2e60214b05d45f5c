// EXPLORE: a query's plans with and without each hint, priced and tried on the same frames.

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_join.h"
#include "core/values.h"
#include "database/explain.h"
#include "database/plan_choice.h"
#include "database/result_data.h"
#include "database/samples.h"
#include "database/snapshot.h"
#include "plan/hinting.h"
#include "stats/binomial.h"

namespace viva {
namespace {

using Use = FunctionCatalog::Use;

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

// None, each alone, all but each, and all.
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
  Value place;
};

// How a plan's verdicts on the sample stand to those of the plan with no hint.
struct Comparison {
  Comparison(std::span<const Verdict> exact, std::span<const Verdict> hinted) {
    for (std::size_t i = 0; i < exact.size(); ++i) {
      if (exact[i].passes && hinted[i].passes) ++kept;
      if (exact[i].passes != hinted[i].passes)
        (exact[i].passes ? lost : gained).push_back(exact[i].place);
    }
  }

  // The share that `kept` is of itself and the wrong ones, and a bound below it.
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

class Explorer {
 public:
  Explorer(Session& session, QueryContext& context, const Query& query)
      : session_(session), context_(context), query_(WithoutHints(NodeOf(query))) {}

  absl::StatusOr<std::vector<std::vector<Value>>> Run(std::int64_t sample_size) && {
    RETURN_IF_ERROR(MakePlans());
    // All are priced before the sample fills the cache, but for a first measurement.
    for (Candidate& candidate : candidates_) RETURN_IF_ERROR(Price(candidate));
    std::set<std::int64_t> open;
    for (const Candidate& candidate : candidates_) {
      ASSIGN_OR_RETURN(const FrameList own, FramesInDoubt(candidate.plan, context_));
      open.insert(own.begin(), own.end());
    }
    const FrameList sample = SpreadSample({open.begin(), open.end()}, sample_size);

    std::vector<std::vector<Value>> rows;
    ASSIGN_OR_RETURN(const auto exact, Judge(candidates_[0].plan, sample));
    for (const auto& [hints, plan, cost] : candidates_) {
      std::vector<Value>& row = rows.emplace_back(std::vector<Value>{
          hints.empty() ? "no hint" : absl::StrJoin(hints, ", "), std::llround(cost.Calls().count),
          RoundForecast(cost.seconds),
          RoundForecast(cost.seconds * session_.HourlyPrice() / 3600 + cost.Calls().dollars)});
      // The figures of a dry run that was cut short would make its plan look cheap.
      if (cost.is_partial) std::fill(row.begin() + 1, row.end(), Value());
      if (!ConditionsShowAllHints(plan)) {
        row.resize(ExplorationColumns().size());
        continue;
      }
      ASSIGN_OR_RETURN(const auto verdicts, Judge(plan, sample));
      const Comparison seen(exact, verdicts);
      const bool is_certain = hints.empty() || sample.size() == open.size();
      const auto [precision, precision_low] = seen.ShareBeside(seen.gained, is_certain);
      const auto [recall, recall_low] = seen.ShareBeside(seen.lost, is_certain);
      row.insert(row.end(), {sample.size(), seen.kept + std::ssize(seen.gained), seen.gained.size(),
                             seen.lost.size(), precision, precision_low, recall, recall_low,
                             FewOf(seen.gained), FewOf(seen.lost)});
    }
    return rows;
  }

 private:
  struct Candidate {
    HintNames hints;
    QueryPlan plan;
    PlanCost cost;
  };

  absl::StatusOr<QueryPlan> PlanWith(const HintNames& hints, Use use) {
    QueryNode query = query_;
    query.settings.hints.assign(hints.begin(), hints.end());
    return PlanWithNamedHints(session_, context_, MakeQuery(std::move(query)), use);
  }

  absl::Status MakePlans() {
    ASSIGN_OR_RETURN(const QueryPlan plain, PlanWith({}, Use::kCheckTypes));
    ASSIGN_OR_RETURN(const Table* table, TableToSample(plain));
    HintNames all;
    for (const HintEntry& hint : table->hints) all.insert(hint.name);
    ASSIGN_OR_RETURN(const QueryPlan hinted, PlanWith(all, Use::kCheckTypes));
    auto [bearing, ordering] = HintsIn(hinted);
    bearing.merge(ordering);
    for (const HintNames& hints : Combinations(bearing)) {
      ASSIGN_OR_RETURN(QueryPlan plan, PlanWith(hints, Use::kRun));
      if (TableToSample(plan).value_or(nullptr) != table)
        return QueryError("EXPLORE takes a query that runs functions on one video table");
      candidates_.push_back({hints, std::move(plan)});
    }
    return absl::OkStatus();
  }

  absl::Status Price(Candidate& candidate) {
    ASSIGN_OR_RETURN(candidate.cost, Forecast(candidate.plan, context_, kForecast));
    if (candidate.cost.Calls().measured) return absl::OkStatus();
    RETURN_IF_ERROR(TryOnSample(candidate.plan, kFramesToMeasure, context_).status());
    ASSIGN_OR_RETURN(candidate.cost, Forecast(candidate.plan, context_, kForecast));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Verdict>> Judge(const QueryPlan& plan, const FrameList& sample) {
    ASSIGN_OR_RETURN(const Trial trial, TryConditions(plan, sample, context_));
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

  Session& session_;
  QueryContext& context_;
  const QueryNode query_;
  std::vector<Candidate> candidates_;
};

}  // namespace

absl::StatusOr<Result> Explore(Session& session, const statement::Explore& explore) {
  const std::int64_t frames = explore.frames.value_or(kDefaultComparedRows);
  if (frames < 1) return QueryError("a sample takes 1 frame or more, not ", frames);
  const Stopwatch watch;
  ASSIGN_OR_RETURN(const Snapshot snapshot, TakeSnapshot(session, explore.query));
  QueryContext context = session.ContextFor(snapshot.catalog);
  Explorer explorer(session, context, snapshot.query);
  ASSIGN_OR_RETURN(const auto rows, std::move(explorer).Run(frames));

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

}  // namespace viva
