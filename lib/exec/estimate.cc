#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "core/column_builder.h"
#include "exec/accumulators.h"
#include "exec/allowance.h"
#include "exec/execute.h"
#include "exec/grouper.h"
#include "exec/promises.h"
#include "exec/survey.h"
#include "plan/columns.h"
#include "plan/ranges.h"
#include "plan/steps.h"
#include "stats/estimation.h"

namespace viva {
namespace {

using Measure = step::Estimate::Measure;
using Contributions = std::vector<Estimation::Contribution>;

constexpr std::size_t kMostEstimatesShown = 8;
// The cache is read for so many rows at a time.
constexpr std::uint32_t kRowsAPass = 1 << 18;

double NumberAt(const Column& column, std::size_t row) {
  return column.type() == Type::Double() ? column.data().doubles[row]
                                         : static_cast<double>(column.data().ints[row]);
}

bool ForgivesFailures(const TermPtr& call) {
  return call->function->signature().service.value_or(Service()).null_on_error;
}

// The step that follows the plan's scan.
Plan& FirstStepOf(Plan& plan) {
  return std::holds_alternative<step::Scan>(plan.inputs[0].step) ? plan
                                                                 : FirstStepOf(plan.inputs[0]);
}

// Runs the steps below it on round after round of frames that an Estimation draws.
class Estimate final : public Operator {
 public:
  Estimate(const step::Estimate& step, const Plan& plan, QueryContext& context)
      : step_(step),
        columns_(plan.columns),
        input_(plan.inputs[0]),
        first_step_(std::get<step::Evaluate>(FirstStepOf(input_).step)),
        scan_(std::get<step::Scan>(FirstStepOf(input_).inputs[0].step)),
        context_(context),
        quiet_(context.Quiet()),
        table_(std::make_shared<FrameRows>(*scan_.table, context)),
        survey_(scan_, first_step_, table_, context) {
    for (const Plan* part = &input_; !part->inputs.empty(); part = part->inputs.data()) {
      if (const auto* evaluate = std::get_if<step::Evaluate>(&part->step))
        std::ranges::copy(AllCallsIn(*evaluate), std::back_inserter(calls_));
    }
  }

  NextBatch Next() override {
    if (survey_.is_whole()) return std::nullopt;
    while (!survey_.is_whole()) RETURN_IF_ERROR(survey_.Extend().status());
    survey_.ForgoScaling();
    ASSIGN_OR_RETURN(const Estimation::Options options, Options());
    Rows known;
    Contributions cached;
    RETURN_IF_ERROR(ReadCache(known, cached));
    // Clues may cost calls, and are of no use once all is known.
    std::size_t unknown = survey_.size() - known.size();
    ASSIGN_OR_RETURN(const Population population, unknown > 0
                                                      ? survey_.PopulationOf(0, survey_.size())
                                                      : Population{survey_.size(), {0}});
    Estimation estimation(population, options);
    estimation.Know(known, cached);
    RateClues(population, known, cached);

    bool has_failed = false;
    for (Stopwatch since_shown; !context_.allowance || !context_.allowance->IsSpent();) {
      context_.monitor.progress.done = static_cast<std::int64_t>(survey_.size() - unknown);
      Rows drawn = estimation.Propose(RowsARound(calls_, context_));
      if (drawn.empty()) break;
      ASSIGN_OR_RETURN(Round round, Run(drawn, context_.allowance, context_));
      has_failed |= !round.failed.empty();
      // Draws count only in the order drawn, so none does after one whose outcome is unknown.
      if (twinned_.empty())
        round.skipped.insert(round.skipped.end(), round.failed.begin(), round.failed.end());
      const auto cut = std::ranges::find_first_of(drawn, round.skipped);
      const bool is_cut = cut != drawn.end();
      round.skipped.assign(cut, drawn.end());
      drawn.erase(cut, drawn.end());
      const Contributions seen = Weigh(round);
      estimation.Observe(drawn.size(), seen);
      unknown -= drawn.size();
      if (context_.is_explained && !context_.rehearsal) {
        known.insert(known.end(), drawn.begin(), drawn.end());
        cached.insert(cached.end(), seen.begin(), seen.end());
      }
      if (is_cut) break;
      if (since_shown.seconds() < kSecondsBetweenEstimates) continue;
      Show(estimation);
      since_shown = {};
    }
    RateClues(population, known, cached);
    if (unknown > 0 || has_failed) {
      const Ending ending = has_failed            ? Ending::kFailures
                            : estimation.IsDone() ? Ending::kMet
                                                  : Ending::kSpent;
      const bool has_ranges = std::ranges::all_of(
          options.measures, [](const auto& measure) { return measure.range.has_value(); });
      context_.tally->Promise(EstimatePromise(step_.accuracy, ending, has_ranges, step_.keys > 0));
    }
    return Finish(estimation);
  }

 private:
  struct Round {
    std::vector<Batch> outputs;
    Rows skipped;  // The rows that took a call that was refused. Their outputs may be partial.
    Rows failed;   // Those where a service gave NULL for a failure, in order.
  };

  struct Group {
    std::uint32_t stratum = 0;
    std::vector<Value> keys;
    std::vector<bool> has_values;  // By measure.
  };

  // A term over the table's columns that takes no call, for every row that may pass.
  absl::StatusOr<Column> ValuesOf(const TermPtr& term) {
    Terms cheap = Conjuncts(first_step_.filter);
    std::erase_if(cheap, [](const TermPtr& conjunct) { return conjunct->has_call; });
    const TermPtr may_pass =
        MayPass(Conjunction(std::move(cheap)), FrameColumns(*scan_.table).size());
    return Asker({.outputs = {Forgiving(OnlyIf(may_pass, term))}}, *table_, quiet_)
        .Ask(survey_.frames());
  }

  absl::StatusOr<std::optional<Bounds>> RangeOf(const Measure& measure) {
    if (step_.repeats_frames) return std::nullopt;
    if (measure.function == Measure::Function::kCount) return Bounds{1, 1};
    const TermPtr& value = step_.lineage[measure.arguments[0]];
    if (!value) return std::nullopt;
    absl::Status status;
    const Bounds range = viva::RangeOf(value, [&](const TermPtr& part) {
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
    const Accuracy& asked = step_.accuracy;
    Estimation::Options options{.absolute_error = asked.error.value_or(0),
                                .relative_error = asked.relative_error.value_or(0),
                                .confidence = ConfidenceOf(asked),
                                .per_group = asked.per_group,
                                .expected_draws = ExpectedDraws(),
                                .seed = SeedOf(asked)};
    for (const Measure& measure : step_.measures) {
      ASSIGN_OR_RETURN(const std::optional<Bounds> range, RangeOf(measure));
      options.measures.push_back({measure.function == Measure::Function::kAverage, range});
    }
    std::vector<Column> known_keys;
    for (const TermPtr& key : std::span(step_.lineage).first(step_.keys)) {
      if (!key || key->has_call) continue;
      ASSIGN_OR_RETURN(known_keys.emplace_back(), ValuesOf(key));
    }
    options.discovers_groups = discovers_groups_ = known_keys.size() < step_.keys;
    Rows firsts;
    if (!known_keys.empty())
      options.strata = strata_ = Grouper().Assign(known_keys, survey_.size(), firsts);
    const auto has_range = [](const Estimation::Measure& measure) {
      return measure.range.has_value();
    };
    if (std::ranges::any_of(calls_, ForgivesFailures) && !discovers_groups_ &&
        std::ranges::all_of(options.measures, has_range)) {
      twinned_ = options.measures;
      options.measures.insert(options.measures.end(), twinned_.begin(), twinned_.end());
    }
    if (step_.keys == 0)
      groups_.push_back({.has_values = std::vector<bool>(step_.measures.size())});
    return options;
  }

  std::optional<std::int64_t> ExpectedDraws() const {
    if (!context_.allowance) return std::nullopt;
    const auto [calls, seconds, dollars, dollars_a_second] = context_.allowance->budget();
    double per_row = 0;
    double price = 0;
    for (const TermPtr& call : AllCallsIn(first_step_)) {
      per_row += context_.measurements.SecondsPerCall(*call->function).value_or(0);
      price += call->function->signature().service.value_or(Service()).dollars;
    }
    if (!calls && dollars && price > 0)
      return std::llround(std::min<double>(*dollars / price, survey_.size()));
    if (calls || !seconds || per_row == 0) return calls;
    return std::llround(std::min<double>(*seconds / per_row, survey_.size()));
  }

  absl::Status ReadCache(Rows& known, Contributions& contributions) {
    for (std::uint32_t begin = 0; begin < survey_.size(); begin += kRowsAPass) {
      const Rows rows = RowRange(begin, std::min(survey_.size(), begin + kRowsAPass));
      ASSIGN_OR_RETURN(Round round,
                       Run(rows, std::make_shared<Allowance>(Budget{.calls = 0}), context_));
      std::ranges::set_difference(rows, round.skipped, std::back_inserter(known));
      std::ranges::copy(Weigh(round), std::back_inserter(contributions));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Round> Run(Rows rows, const std::shared_ptr<Allowance>& allowance,
                            QueryContext context) {
    std::ranges::sort(rows);
    scan_.only = Column::Of(Type::Image(), survey_.FramesOf(rows));
    context.allowance = allowance;
    context.profile = nullptr;
    context.is_round = true;
    if (allowance) allowance->TakeSkipped();
    Round round;
    RETURN_IF_ERROR(Drain(input_, context, [&](Batch batch) {
      round.outputs.push_back(std::move(batch));
      return absl::OkStatus();
    }));
    for (const std::int64_t frame :
         allowance ? allowance->TakeSkipped() : std::vector<std::int64_t>())
      round.skipped.push_back(survey_.RowOf(frame));
    round.skipped.erase(std::ranges::unique(round.skipped).begin(), round.skipped.end());
    for (const std::uint32_t row : std::ranges::any_of(calls_, ForgivesFailures) ? rows : Rows()) {
      if (context.tally->IsUnknown(survey_.frames()[row])) round.failed.push_back(row);
    }
    return round;
  }

  // What the rows that were not skipped add to each measure of each group.
  Contributions Weigh(Round& round) {
    std::ranges::sort(round.skipped);
    Contributions all;
    for (const Batch& whole : round.outputs) {
      Rows rows;
      Rows kept;
      for (std::uint32_t i = 0; i < whole.size; ++i) {
        const std::uint32_t row = survey_.RowOf(whole.columns[step_.frame_slot].data().ints[i]);
        if (std::ranges::binary_search(round.skipped, row) ||
            std::ranges::binary_search(round.failed, row))
          continue;
        rows.push_back(row);
        kept.push_back(i);
      }
      const Batch batch = whole.Take(kept);
      const Rows groups = GroupsOf(batch, rows);
      for (std::uint32_t i = 0; i < batch.size; ++i) {
        for (std::uint32_t m = 0; m < step_.measures.size(); ++m) {
          const Measure& measure = step_.measures[m];
          const auto is_null = [&](std::size_t slot) { return batch.columns[slot].IsNull(i); };
          if (std::ranges::any_of(measure.arguments, is_null) ||
              (measure.filter && !batch.columns[*measure.filter].IsTrue(i)))
            continue;
          groups_[groups[i]].has_values[m] = true;
          const double value = measure.function == Measure::Function::kCount
                                   ? 1
                                   : NumberAt(batch.columns[measure.arguments[0]], i);
          all.push_back({rows[i], discovers_groups_ ? groups[i] : 0, m, value, 1});
        }
      }
    }
    if (!twinned_.empty()) AddTwins(round, all);
    return step_.repeats_frames ? Summed(std::move(all)) : all;
  }

  // A row that failed adds the least that it could to a measure, and the most to its twin. So the
  // truth lies between the low bound of the one and the high bound of the other.
  void AddTwins(const Round& round, Contributions& all) const {
    const auto count = static_cast<std::uint32_t>(twinned_.size());
    for (Estimation::Contribution part : Contributions(all)) {
      part.measure += count;
      all.push_back(part);
    }
    for (const std::uint32_t row : round.failed) {
      for (std::uint32_t m = 0; m < count && !std::ranges::binary_search(round.skipped, row); ++m) {
        const auto [low, high] = twinned_[m].range.value_or(Bounds());
        if (twinned_[m].is_average || low < 0) all.push_back({row, 0, m, low, 1});
        if (twinned_[m].is_average || high > 0) all.push_back({row, 0, m + count, high, 1});
      }
    }
  }

  // One for each row, group and measure.
  static Contributions Summed(Contributions all) {
    const auto key = [](const Estimation::Contribution& part) {
      return std::tuple(part.row, part.group, part.measure);
    };
    std::ranges::stable_sort(all, {}, key);
    Contributions summed;
    for (const Estimation::Contribution& part : all) {
      if (summed.empty() || key(summed.back()) != key(part)) {
        summed.push_back(part);
      } else {
        summed.back().sum += part.sum;
        summed.back().count += part.count;
      }
    }
    return summed;
  }

  Rows GroupsOf(const Batch& batch, const Rows& rows) {
    if (step_.keys == 0) return Rows(batch.size);
    Rows firsts;
    Rows groups = grouper_.Assign(std::span(batch.columns).first(step_.keys), batch.size, firsts);
    for (const std::uint32_t first : firsts) {
      Group& group = groups_.emplace_back(Group{strata_.empty() ? 0 : strata_[rows[first]],
                                                {},
                                                std::vector<bool>(step_.measures.size())});
      for (std::size_t key = 0; key < step_.keys; ++key)
        group.keys.push_back(batch.columns[key].Get(first));
    }
    return groups;
  }

  Estimation::Estimate EstimateOf(const Estimation& estimation, std::uint32_t group,
                                  std::uint32_t measure) const {
    const std::uint32_t stratum = groups_[group].stratum;
    Estimation::Estimate least = estimation.Of(stratum, discovers_groups_ ? group : 0, measure);
    if (twinned_.empty()) return least;
    const Estimation::Estimate most = estimation.Of(stratum, 0, measure + twinned_.size());
    if (least.value && most.value) least.value = std::midpoint(*least.value, *most.value);
    return {least.value, least.low, most.high};
  }

  // By the first measure, over all groups.
  void RateClues(const Population& population, const Rows& rows,
                 const Contributions& contributions) const {
    if (!context_.is_explained) return;
    std::map<std::uint32_t, double> sums;
    for (const Estimation::Contribution& part : contributions)
      sums[part.row] += part.measure == 0 ? part.sum : 0;
    std::vector<double> outcomes;
    for (const std::uint32_t row : rows) outcomes.push_back(sums[row]);
    survey_.RateClues(population, rows, outcomes);
  }

  void Show(const Estimation& estimation) const {
    std::vector<Progress::Estimate>& shown = context_.monitor.progress.estimates;
    shown.clear();
    for (std::uint32_t group = 0; group < groups_.size() && shown.size() < kMostEstimatesShown;
         ++group) {
      for (std::uint32_t m = 0; m < step_.measures.size(); ++m) {
        const auto [value, low, high] = EstimateOf(estimation, group, m);
        const std::string keys = step_.keys == 0 ? "" : Value(groups_[group].keys).ToString();
        if (value) shown.push_back({step_.measures[m].name + keys, *value, low, high});
      }
    }
  }

  Batch Finish(const Estimation& estimation) const {
    std::vector<std::vector<Value>> rows;
    for (std::uint32_t group = 0; group < groups_.size(); ++group) {
      std::vector<Value>& row = rows.emplace_back(groups_[group].keys);
      std::vector<Value> bounds;
      for (std::uint32_t m = 0; m < step_.measures.size(); ++m) {
        const auto [value, low, high] = EstimateOf(estimation, group, m);
        const bool is_null = !groups_[group].has_values[m] &&
                             step_.measures[m].function != Measure::Function::kCount &&
                             !(low < high);
        const bool is_whole = columns_[step_.keys + m].type == Type::BigInt();
        row.push_back(!value || is_null ? Value()
                      : is_whole        ? Value(std::llround(*value))
                                        : Value(*value));
        bounds.push_back(is_null ? Value() : is_whole ? std::floor(low + kTimeSlack) : low);
        // Adding zero takes the sign off -0.
        bounds.push_back(is_null ? Value() : is_whole ? std::ceil(high - kTimeSlack) + 0.0 : high);
      }
      row.insert(row.end(), bounds.begin(), bounds.end());
    }
    return Batch::Of(columns_, rows);
  }

  const step::Estimate& step_;
  const std::vector<Field>& columns_;
  Plan input_;  // A copy, whose scan is given each round's frames.
  const step::Evaluate& first_step_;
  step::Scan& scan_;
  QueryContext& context_;
  QueryContext quiet_;
  const std::shared_ptr<FrameRows> table_;
  Survey survey_;

  Terms calls_;
  std::vector<Estimation::Measure> twinned_;  // The measures, if each has a twin; see AddTwins.
  Rows strata_;
  bool discovers_groups_ = false;
  Grouper grouper_;
  std::vector<Group> groups_;
};

}  // namespace

OperatorPtr MakeEstimate(const step::Estimate& estimate, const Plan& plan, QueryContext& context) {
  return std::make_unique<Estimate>(estimate, plan, context);
}

}  // namespace viva
