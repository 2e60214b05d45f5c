#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "core/values.h"
#include "exec/budget.h"
#include "exec/environment.h"
#include "exec/execute.h"
#include "exec/operators/grouper.h"
#include "exec/search/candidate_set.h"
#include "exec/search/estimated_groups.h"
#include "exec/search/event_estimate.h"
#include "exec/search/gop_sharing.h"
#include "exec/search/rows_ahead.h"
#include "exec/search/sample_forecast.h"
#include "plan/nodes.h"
#include "plan/ranges.h"
#include "stats/estimation.h"

namespace viva {
namespace {

using Measure = node::Estimate::Measure;
using Contribution = Estimation::Contribution;
using Contributions = std::vector<Contribution>;

// The cache is read for so many rows at a time.
constexpr std::uint32_t kRowsPerPass = 1 << 18;

bool GivesNullOnError(const ExprPtr& call) {
  return call->function->signature().service.value_or(Service()).null_on_error;
}

bool AllHaveRanges(const std::vector<Estimation::Measure>& measures) {
  return std::ranges::all_of(measures, [](const auto& each) { return each.range.has_value(); });
}

// Runs the nodes below it on round after round of frames that an Estimation draws.
class Estimate final : public Operator {
 public:
  Estimate(const node::Estimate& node, const Plan& plan, QueryContext& context)
      : node_(node),
        input_(plan.inputs[0]),
        first_node_(std::get<node::Evaluate>(FirstNodeOf(input_).node)),
        scan_(std::get<node::Scan>(FirstNodeOf(input_).inputs[0].node)),
        context_(context),
        unmetered_(context.Unmetered()),
        table_(std::make_shared<FrameRows>(*scan_.table, context)),
        candidates_({scan_, first_node_, table_, context}),
        groups_(node, plan.columns) {
    for (const Plan* part = &input_; !part->inputs.empty(); part = part->inputs.data()) {
      if (const auto* evaluate = std::get_if<node::Evaluate>(&part->node))
        AppendAll(calls_, AllCallsIn(*evaluate));
    }
  }

  NextBatch Next() override {
    if (candidates_.is_whole()) return std::nullopt;
    while (!candidates_.is_whole()) RETURN_IF_ERROR(candidates_.Extend().status());
    const double scale = context_.metrics->work().scale;
    candidates_.DisableScaling();
    ASSIGN_OR_RETURN(const Estimation::Options options, Options());
    Rows known;
    Contributions cached;
    RETURN_IF_ERROR(ReadCache(known, cached));
    // Proxy scores may cost calls, and are of no use once every row is known.
    const std::size_t unknown_at_first = candidates_.size() - known.size();
    std::size_t unknown = unknown_at_first;
    // A sample does not grow with the table, and a small one has about `most_tests` rows.
    const ProxyStakes stakes{
        .unknown_rows = unknown, .most_tests = 100, .expected_tests = UsualDraws(options)};
    ASSIGN_OR_RETURN(const Population population,
                     unknown > 0 ? candidates_.PopulationOf(0, candidates_.size(), stakes)
                                 : Population{candidates_.size(), {0}});
    if (options.absolute_error > 0 && AllHaveRanges(options.measures))
      draws_by_range_ = UsualDraws(options);
    Estimation estimation(population, options);
    estimation.Know(known, cached);
    RateProxies(population, known, cached);

    GopSharing sharing({scan_, first_node_, table_, context_}, calls_);
    std::vector<bool> is_open(candidates_.size(), true);
    for (const std::uint32_t row : known) is_open[row] = false;
    RETURN_IF_ERROR(sharing.Begin(candidates_.frames(), std::move(is_open)));

    const auto estimate = [&](std::uint32_t group, std::uint32_t measure) {
      return EstimateOf(estimation, group, measure);
    };
    bool has_failed = false;
    for (Stopwatch since_shown; !context_.IsBudgetSpent();) {
      context_.monitor().progress.done = static_cast<std::int64_t>(candidates_.size() - unknown);
      Rows drawn = estimation.Propose(RowsPerRound(calls_, context_));
      if (drawn.empty()) break;
      ASSIGN_OR_RETURN(Round round, RunSharingGops(drawn, estimation, sharing));
      has_failed |= !round.failed.empty();
      // Draws count only in the order drawn, so none does after one whose outcome is unknown.
      if (copied_.empty()) AppendAll(round.skipped, round.failed);
      const auto cut = std::ranges::find_first_of(drawn, round.skipped);
      const bool is_cut = cut != drawn.end();
      round.skipped.assign(cut, drawn.end());
      drawn.erase(cut, drawn.end());
      const Contributions seen = ContributionsOf(round);
      estimation.Observe(drawn.size(), seen);
      unknown -= drawn.size();
      if (context_.proxy_rating == ProxyRating::kAllRows) {
        AppendAll(known, drawn);
        AppendAll(cached, seen);
      }
      if (is_cut) break;
      if (since_shown.seconds() < kSecondsBetweenEstimates) continue;
      groups_.ShowProgress(estimate, context_.monitor().progress);
      since_shown = {};
    }
    RateProxies(population, known, cached);
    if (context_.environment().is_dry_run() && !context_.budget && unknown > 0) {
      const Rows more = ForecastFurtherDraws(
          node_, {candidates_.size(), unknown_at_first - unknown, UsualDraws(options)}, context_);
      if (!more.empty()) RETURN_IF_ERROR(Run(more, nullptr).status());
      unknown -= std::min(unknown - 1, more.size());
    }
    // A dry run that used up much of its part of the table would have drawn more from the whole.
    if (scale > 1 && 2 * unknown < unknown_at_first) {
      context_.metrics->Account([&](QueryMetrics::NodeWork& work) {
        work.scale = scale;
        work.is_upper_bound = true;
      });
    }
    if (unknown > 0 || has_failed) {
      using enum Claim::Ending;
      const Claim::Ending ending = has_failed            ? kCallsFailed
                                   : estimation.IsDone() ? kMet
                                                         : kBudgetSpent;
      context_.metrics->SetClaim({.kind = Claim::Kind::kEstimate,
                                  .ending = ending,
                                  .confidence = options.confidence,
                                  .has_ranges = AllHaveRanges(options.measures),
                                  .per_group = node_.keys > 0 && options.per_group});
    }
    return groups_.Finish(estimate);
  }

 private:
  struct Round {
    std::vector<Batch> outputs;
    Rows skipped;  // The rows that took a call that was refused. Their outputs may be partial.
    Rows failed;   // The rows where a failed service gave NULL, in order.
  };

  // Evaluates an expression over the table's columns, with no calls, for every row that may pass.
  absl::StatusOr<Column> ValuesOf(const ExprPtr& expr) {
    const ExprPtr value = NullOnError(OnlyIf(candidates_.CheapFilter(), expr));
    return SubplanRunner({.outputs = {value}}, *table_, unmetered_).Run(candidates_.frames());
  }

  absl::StatusOr<std::optional<Bounds>> RangeOf(const Measure& measure) {
    if (node_.repeats_frames) return std::nullopt;
    if (measure.function == Measure::Function::kCount) return Bounds{1, 1};
    const ExprPtr& value = node_.lineage[measure.arguments[0]];
    if (!value) return std::nullopt;
    absl::Status status;
    const Bounds range = viva::RangeOf(value, [&](const ExprPtr& part) {
      const absl::StatusOr<Column> values = ValuesOf(part);
      status.Update(values.status());
      Bounds seen{std::numeric_limits<double>::infinity(),
                  -std::numeric_limits<double>::infinity()};
      for (std::size_t row = 0; values.ok() && row < values->size(); ++row) {
        if (!values->IsNull(row))
          seen = {std::min(seen.low, NumberAt(*values, row)),
                  std::max(seen.high, NumberAt(*values, row))};
      }
      return seen;
    });
    RETURN_IF_ERROR(status);
    return std::isfinite(range.high - range.low) ? std::optional(range) : std::nullopt;
  }

  absl::StatusOr<Estimation::Options> Options() {
    const Accuracy& asked = node_.accuracy;
    Estimation::Options options{.absolute_error = asked.error.value_or(0),
                                .relative_error = asked.relative_error.value_or(0),
                                .confidence = ConfidenceOf(asked),
                                .per_group = asked.per_group,
                                .expected_draws = ExpectedDraws(),
                                .seed = SeedOf(asked)};
    for (const Measure& measure : node_.measures) {
      ASSIGN_OR_RETURN(const std::optional<Bounds> range, RangeOf(measure));
      options.measures.push_back({measure.function == Measure::Function::kAverage, range});
    }
    std::vector<Column> known_keys;
    for (const ExprPtr& key : std::span(node_.lineage).first(node_.keys)) {
      if (!key || key->has_call) continue;
      ASSIGN_OR_RETURN(known_keys.emplace_back(), ValuesOf(key));
    }
    options.discovers_groups = discovers_groups_ = known_keys.size() < node_.keys;
    Rows firsts;
    if (!known_keys.empty())
      options.strata = strata_ = Grouper().Assign(known_keys, candidates_.size(), firsts);
    if (std::ranges::any_of(calls_, GivesNullOnError) && !discovers_groups_ &&
        AllHaveRanges(options.measures)) {
      copied_ = options.measures;
      AppendAll(options.measures, copied_);
    }
    return options;
  }

  std::optional<std::int64_t> ExpectedDraws() const {
    if (!context_.budget) return std::nullopt;
    const auto [calls, seconds, dollars, dollars_a_second] = context_.budget->limits();
    double per_row = 0;
    double price = 0;
    for (const ExprPtr& call : AllCallsIn(first_node_)) {
      per_row += context_.measurements().SecondsPerCall(*call->function).value_or(0);
      price += call->function->signature().service.value_or(Service()).dollars;
    }
    if (!calls && dollars && price > 0)
      return std::llround(std::min<double>(*dollars / price, candidates_.size()));
    if (calls || !seconds || per_row == 0) return calls;
    return std::llround(std::min<double>(*seconds / per_row, candidates_.size()));
  }

  // About how many draws the error takes with no proxy, if the values vary as they usually do.
  double UsualDraws(const Estimation::Options& options) const {
    constexpr double kUsualVariation = 2;  // The standard deviation over the mean.
    const auto draws = [&](double deviation, double error) {
      return 2 * std::log(2 / (1 - options.confidence)) * std::pow(deviation / error, 2);
    };
    double most = 0;
    for (const auto& [is_average, range] : options.measures) {
      const auto [low, high] = range.value_or(Bounds{0, 8});
      const double width = is_average ? high - low : std::max(high, 0.0) - std::min(low, 0.0);
      const double error = options.absolute_error / (is_average ? 1 : candidates_.size());
      most = std::max(
          most, std::fmin(draws(kUsualVariation, options.relative_error), draws(width / 4, error)));
    }
    return most * (strata_.empty() ? 1 : std::ranges::max(strata_) + 1);
  }

  // Runs the rows that were drawn, and with them any that are best decoded in the same pass. What
  // those give is held back until they are drawn, so the sample is the same with or without them.
  absl::StatusOr<Round> RunSharingGops(const Rows& drawn, const Estimation& estimation,
                                       GopSharing& sharing) {
    if (has_failed_ahead_) return Run(drawn, context_.budget);
    Rows wanted = drawn;
    std::erase_if(wanted, [&](std::uint32_t row) { return !sharing.IsOpen(row); });
    const std::size_t fresh = wanted.size();
    const double forecast = estimation.DrawsLeft();
    const double left = std::isinf(forecast) ? draws_by_range_ : forecast;
    if (const std::size_t ahead = fresh > 0 ? sharing.DrawsAhead(left) : 0; ahead > 0)
      AppendAll(wanted, estimation.Upcoming(ahead));
    wanted = sharing.Widen(std::move(wanted), [&] { return GopSharing::Outlook{left, true}; });
    if (wanted.size() == fresh && fresh == drawn.size()) return Run(drawn, context_.budget);
    if (!wanted.empty()) {
      const absl::StatusOr<Round> round = Run(std::move(wanted), nullptr);
      // A row that may never be drawn must not fail the query.
      has_failed_ahead_ = round.status().code() == kFunctionError;
      if (has_failed_ahead_) return Run(drawn, context_.budget);
      RETURN_IF_ERROR(round.status());
      ahead_.Hold(round->outputs, node_.frame_slot);
    }
    return Round{.outputs = ahead_.OutputsOf(candidates_.FramesOf(drawn))};
  }

  absl::Status ReadCache(Rows& known, Contributions& contributions) {
    for (std::uint32_t begin = 0; begin < candidates_.size(); begin += kRowsPerPass) {
      const Rows rows = RowRange(begin, std::min(candidates_.size(), begin + kRowsPerPass));
      ASSIGN_OR_RETURN(Round round, Run(rows, std::make_shared<Budget>(BudgetLimits{.calls = 0})));
      std::ranges::set_difference(rows, round.skipped, std::back_inserter(known));
      AppendAll(contributions, ContributionsOf(round));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Round> Run(Rows rows, const std::shared_ptr<Budget>& budget) {
    std::ranges::sort(rows);
    scan_.only = Column::Of(Type::Image(), candidates_.FramesOf(rows));
    QueryContext context = context_;
    context.budget = budget;
    context.profile = nullptr;
    context.reports_progress = false;
    if (budget) budget->TakeSkipped();
    Round round;
    RETURN_IF_ERROR(Drain(input_, context, AppendTo(round.outputs)));
    if (budget) {
      for (const std::int64_t frame : budget->TakeSkipped())
        round.skipped.push_back(candidates_.RowOf(frame));
    }
    round.skipped.erase(std::ranges::unique(round.skipped).begin(), round.skipped.end());
    if (std::ranges::none_of(calls_, GivesNullOnError)) return round;
    for (const std::uint32_t row : rows) {
      if (context.metrics->IsUnknown(candidates_.frames()[row])) round.failed.push_back(row);
    }
    return round;
  }

  // What the rows that were not skipped add to each measure of each group.
  Contributions ContributionsOf(Round& round) {
    std::ranges::sort(round.skipped);
    Contributions all;
    for (const Batch& whole : round.outputs) {
      Rows rows;
      Rows kept;
      for (std::uint32_t i = 0; i < whole.size; ++i) {
        const std::uint32_t row = candidates_.RowOf(whole.columns[node_.frame_slot].data().ints[i]);
        if (std::ranges::binary_search(round.skipped, row) ||
            std::ranges::binary_search(round.failed, row))
          continue;
        rows.push_back(row);
        kept.push_back(i);
      }
      groups_.AddContributions(whole.Take(kept), rows, all);
    }
    if (!discovers_groups_) {
      for (Contribution& part : all) part.group = 0;
    }
    if (!copied_.empty()) AddWorstCases(round, all);
    return node_.repeats_frames ? EstimatedGroups::Summed(std::move(all)) : all;
  }

  // Where calls may fail, each measure has a copy. A failed row adds the least that it could to the
  // measure, and the most to the copy, so the truth lies between the low bound of the one and the
  // high bound of the other.
  void AddWorstCases(const Round& round, Contributions& all) const {
    const auto count = static_cast<std::uint32_t>(copied_.size());
    for (Contribution part : Contributions(all)) {
      part.measure += count;
      all.push_back(part);
    }
    for (const std::uint32_t row : round.failed) {
      for (std::uint32_t m = 0; m < count && !std::ranges::binary_search(round.skipped, row); ++m) {
        const auto [low, high] = copied_[m].range.value_or(Bounds());
        if (copied_[m].is_average || low < 0) all.push_back({row, 0, m, low, 1});
        if (copied_[m].is_average || high > 0) all.push_back({row, 0, m + count, high, 1});
      }
    }
  }

  Estimation::Estimate EstimateOf(const Estimation& estimation, std::uint32_t group,
                                  std::uint32_t measure) const {
    const std::uint32_t stratum = strata_.empty() ? 0 : strata_[groups_.FirstUnitOf(group)];
    Estimation::Estimate least = estimation.Of(stratum, discovers_groups_ ? group : 0, measure);
    if (copied_.empty()) return least;
    const Estimation::Estimate most = estimation.Of(stratum, 0, measure + copied_.size());
    if (least.value && most.value) least.value = std::midpoint(*least.value, *most.value);
    return {least.value, least.low, most.high};
  }

  // Rates the proxy scores by the first measure, over all groups.
  void RateProxies(const Population& population, const Rows& rows,
                   const Contributions& contributions) const {
    if (context_.proxy_rating == ProxyRating::kNone) return;
    std::map<std::uint32_t, double> sums;
    for (const Contribution& part : contributions)
      sums[part.row] += part.measure == 0 ? part.sum : 0;
    std::vector<double> outcomes;
    for (const std::uint32_t row : rows) outcomes.push_back(sums[row]);
    candidates_.RateProxies(population, rows, outcomes);
  }

  const node::Estimate& node_;
  Plan input_;  // A copy, whose scan is given each round's frames.
  const node::Evaluate& first_node_;
  node::Scan& scan_;
  QueryContext& context_;
  QueryContext unmetered_;
  const std::shared_ptr<FrameRows> table_;
  CandidateSet candidates_;
  EstimatedGroups groups_;

  ExprList calls_;
  RowsAhead ahead_;
  // Stands in until the sample can forecast itself. A relative error may take any number of draws.
  double draws_by_range_ = HUGE_VAL;
  bool has_failed_ahead_ = false;
  std::vector<Estimation::Measure> copied_;  // Set if measures have copies; see AddWorstCases.
  Rows strata_;
  bool discovers_groups_ = false;
};

}  // namespace

OperatorPtr MakeEstimate(const node::Estimate& estimate, const Plan& plan, QueryContext& context) {
  const auto tracks = [](const node::TemporalOp& op) { return !op.tracking.has_ids; };
  const auto& first_node = std::get<node::Evaluate>(FirstNodeOf(plan).node);
  if (std::ranges::any_of(first_node.temporal_ops, tracks))
    return MakeEventEstimate(estimate, plan, context);
  return std::make_unique<Estimate>(estimate, plan, context);
}

}  // namespace viva
