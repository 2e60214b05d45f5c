#include "stats/estimation.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "stats/amount_predictor.h"
#include "stats/confidence_sequence.h"
#include "stats/random.h"

namespace viva {
namespace {

constexpr std::size_t kMostPredictors = 4;  // Each predictor costs passes over all rows.

using Key = std::pair<std::uint32_t, std::uint32_t>;  // A group and a measure.

struct Cell {
  ConfidenceSequence sequence;
  std::vector<ConfidenceSequence::Draw> draws;  // This round's.
};

struct Stratum {
  RowNumbers undrawn;  // The rows that are neither known nor proposed.
  StratumProgress progress;
  std::map<Key, Cell> cells;
  RowNumbers round;  // The rows observed, in order.
  bool is_done = false;
};

// Guesses the range of a measure that declares none, from its values so far.
struct ValuesSeen {
  void Add(const Estimation::Contribution& contribution, Goal& goal) {
    const double value = contribution.sum / (goal.is_average ? contribution.count : 1);
    if (!std::isfinite(value)) return;
    least = std::min(least, value);
    greatest = std::max(greatest, value);
    if (goal.is_average) goal.most_count = std::max(goal.most_count, contribution.count);
    const double slack = greatest > least ? (greatest - least) / 2 : std::abs(least);
    if (slack > 0) goal.range = Bounds{least - slack, greatest + slack};
  }

  double least = std::numeric_limits<double>::infinity();
  double greatest = -std::numeric_limits<double>::infinity();
};

}  // namespace

class Estimation::State {
 public:
  State(const Population& population, Options options)
      : population_(population),
        options_(std::move(options)),
        random_(options_.seed),
        is_known_(population.size),
        values_seen_(options_.measures.size()),
        strata_(options_.strata.empty() ? 1 : std::size_t{std::ranges::max(options_.strata)} + 1) {
    for (std::uint32_t row = 0; row < population.size; ++row) ++StratumOf(row).progress.unknown;
    const double occupied = std::max<double>(
        1, std::ranges::count_if(strata_, [](auto& each) { return each.progress.unknown > 0; }));
    risk_ = std::clamp(1 - options_.confidence, 1e-300, 1.0) / (options_.per_group ? 1 : occupied);
    for (const auto& [is_average, range] : options_.measures) {
      Goal& goal = goals_.emplace_back(is_average, std::max(0.0, options_.absolute_error),
                                       std::max(0.0, options_.relative_error));
      if (options_.expected_draws) goal.expected_draws = *options_.expected_draws / occupied;
      goal.is_range_assumed =
          !range || !std::isfinite(range->high - range->low) || range->low > range->high;
      if (!goal.is_range_assumed) goal.range = range;
    }
    if (options_.discovers_groups) return;
    for (Stratum& stratum : strata_) AddGroup(stratum, 0);
  }

  void Know(std::span<const std::uint32_t> rows, std::span<const Contribution> contributions) {
    for (const Contribution& contribution : contributions) {
      if (!is_known_[contribution.row])
        Record(contribution).sequence.Know({contribution.sum, contribution.count});
    }
    for (const std::uint32_t row : rows) {
      if (!is_known_[row]) --StratumOf(row).progress.unknown;
      is_known_[row] = true;
    }
  }

  RowNumbers Propose(std::size_t fewest) {
    if (!std::exchange(has_begun_, true)) Begin();
    std::erase_if(open_, [](const Stratum* stratum) { return stratum->is_done; });
    proposed_.clear();
    if (open_.empty()) return {};
    if (drawn_.size() >= next_refit_) RefitPredictors();

    // The strata take turns, so that a budget that ends the round early leaves none out.
    std::vector<Stratum*> turns = open_;
    for (Stratum* stratum : open_) {
      for (auto& [key, cell] : stratum->cells) cell.sequence.Prepare(stratum->progress);
    }
    for (std::size_t turn = 1; !turns.empty(); ++turn) {
      for (Stratum* stratum : turns) proposed_.push_back(Draw(stratum->undrawn, random_));
      std::erase_if(turns, [&](const Stratum* stratum) {
        return stratum->undrawn.empty() ||
               (proposed_.size() >= fewest && turn * kRoundsToDouble > stratum->progress.draws);
      });
    }
    return proposed_;
  }

  RowNumbers Upcoming(std::size_t count) const {
    Random random = random_;
    std::vector<RowNumbers> turns;
    for (const Stratum* stratum : open_) turns.push_back(stratum->undrawn);
    RowNumbers rows;
    while (rows.size() < count) {
      std::erase_if(turns, [](const RowNumbers& undrawn) { return undrawn.empty(); });
      if (turns.empty()) break;
      for (RowNumbers& undrawn : turns) rows.push_back(Draw(undrawn, random));
    }
    return rows;
  }

  // With a stake that suits the error e, an interval reaches a / draws + e / 2 to either side.
  double DrawsLeft() const {
    constexpr double kFewestToTell = 48;
    if (drawn_.size() < kFewestToTell) return HUGE_VAL;
    double left = 0;
    for (const Stratum* stratum : open_) {
      double errors = stratum->cells.empty() ? HUGE_VAL : 1;
      for (const auto& [key, cell] : stratum->cells) {
        const auto [value, low, high] = cell.sequence.Result(stratum->progress);
        const double error = std::max(options_.absolute_error,
                                      options_.relative_error * std::abs(value.value_or(0)));
        errors = std::max(errors, error > 0 ? (high - low) / 2 / error : HUGE_VAL);
      }
      left += std::min(stratum->progress.unknown, (stratum->progress.draws + 1) * 2 * (errors - 1));
    }
    return left;
  }

  void Observe(std::size_t count, std::span<const Contribution> contributions) {
    proposed_.resize(std::min(count, proposed_.size()));
    for (const std::uint32_t row : proposed_) {
      StratumOf(row).round.push_back(row);
      is_known_[row] = true;
      drawn_.push_back(row);
    }
    proposed_.clear();
    std::vector<Contribution> by_row(contributions.begin(), contributions.end());
    std::ranges::sort(by_row, {}, [](const Contribution& each) {
      return std::pair(each.row, Key(each.group, each.measure));
    });
    for (Stratum* stratum : open_) {
      if (!stratum->round.empty()) EndRound(*stratum, by_row);
    }
  }

  bool IsDone() const {
    return std::ranges::all_of(strata_, [&](const Stratum& stratum) {
      return has_begun_ ? stratum.is_done : IsDone(stratum);
    });
  }

  Estimate Of(std::uint32_t stratum, std::uint32_t group, std::uint32_t measure) const {
    if (stratum >= strata_.size()) return ConfidenceSequence(goals_[measure], risk_, {}).Result({});
    const StratumProgress& progress = strata_[stratum].progress;
    const std::map<Key, Cell>& cells = strata_[stratum].cells;
    const auto cell = cells.find({group, measure});
    if (cell != cells.end()) return cell->second.sequence.Result(progress);
    return ConfidenceSequence(goals_[measure], risk_, progress).Result(progress);
  }

 private:
  std::uint32_t StratumNumber(std::uint32_t row) const {
    return options_.strata.empty() ? 0 : options_.strata[row];
  }
  Stratum& StratumOf(std::uint32_t row) { return strata_[StratumNumber(row)]; }

  void Begin() {
    for (Stratum& stratum : strata_) {
      stratum.undrawn.reserve(static_cast<std::size_t>(stratum.progress.unknown));
      stratum.is_done = IsDone(stratum);
      open_.push_back(&stratum);
    }
    for (std::uint32_t row = 0; row < population_.size; ++row) {
      if (!is_known_[row]) StratumOf(row).undrawn.push_back(row);
    }
  }

  // A group's share of the risk is settled before any bet on it, and the shares add up to 1.
  void AddGroup(Stratum& stratum, std::uint32_t group) {
    if (goals_.empty()) return;
    double risk = risk_ / goals_.size();
    if (options_.discovers_groups && !options_.per_group) {
      const std::size_t earlier = stratum.cells.size() / goals_.size();
      risk *= 4 / ((earlier + 4.0) * (earlier + 5.0));
    }
    for (std::uint32_t measure = 0; measure < goals_.size(); ++measure)
      stratum.cells.emplace(Key(group, measure),
                            ConfidenceSequence(goals_[measure], risk, stratum.progress));
  }

  Cell& Record(const Contribution& contribution) {
    const Key key(contribution.group, contribution.measure);
    history_[key].push_back({contribution.row, {contribution.sum, contribution.count}});
    Goal& goal = goals_[contribution.measure];
    if (goal.is_range_assumed) values_seen_[contribution.measure].Add(contribution, goal);
    Stratum& stratum = StratumOf(contribution.row);
    if (!stratum.cells.contains(key)) AddGroup(stratum, contribution.group);
    return stratum.cells.at(key);
  }

  void EndRound(Stratum& stratum, std::span<const Contribution> by_row) {
    StratumProgress after = stratum.progress;
    std::vector<double> weights;  // The stratum's weight after each draw.
    for (std::size_t i = 0; i < stratum.round.size(); ++i)
      weights.push_back(after.weight += 1 / after.unknown--);
    after.draws += stratum.round.size();

    std::vector<std::pair<Cell*, const AmountPredictor*>> predicted;
    for (const auto& [key, predictor] : predictors_) {
      const auto cell = stratum.cells.find(key);
      if (cell != stratum.cells.end() && cell->second.sequence.has_predictions())
        predicted.emplace_back(&cell->second, &predictor);
    }
    for (std::size_t i = 0; i < stratum.round.size(); ++i) {
      const std::uint32_t row = stratum.round[i];
      const double later_weight = after.weight - weights[i];
      for (const auto& [cell, predictor] : predicted)
        cell->draws.push_back({.later_weight = later_weight, .prediction = predictor->Of(row)});
      for (const Contribution& each :
           std::ranges::equal_range(by_row, row, {}, &Contribution::row)) {
        Cell& cell = Record(each);
        if (!cell.sequence.has_predictions()) cell.draws.push_back({.later_weight = later_weight});
        cell.draws.back().amount = {each.sum, each.count};
      }
    }
    for (auto& [key, cell] : stratum.cells) {
      cell.sequence.Observe(cell.draws, stratum.progress, after);
      cell.draws.clear();
    }
    stratum.round.clear();
    stratum.progress = after;
    stratum.is_done = IsDone(stratum);
  }

  // Refits the predictions of the commonest groups. They stay frozen until the next refit, which
  // keeps the bets fair.
  void RefitPredictors() {
    std::vector<Key> keys;
    for (const auto& [key, amounts] : history_) keys.push_back(key);
    std::ranges::stable_sort(keys, std::greater(), [&](Key key) { return history_[key].size(); });
    keys.resize(std::min(keys.size(), kMostPredictors));
    for (Stratum* stratum : open_) {
      for (auto& [key, cell] : stratum->cells) cell.sequence.SetPredictions(std::nullopt);
    }
    std::erase_if(predictors_,
                  [&](auto& each) { return std::ranges::count(keys, each.first) == 0; });

    for (const Key& key : keys) {
      AmountPredictor& predictor =
          predictors_.try_emplace(key, population_, goals_[key.second].is_average).first->second;
      if (!predictor.Update(history_[key], is_known_, drawn_)) continue;
      const std::vector<PredictionSummary> predictions =
          predictor.Summarise(is_known_, options_.strata, strata_.size());
      for (Stratum* stratum : open_) {
        const auto cell = stratum->cells.find(key);
        if (cell != stratum->cells.end())
          cell->second.sequence.SetPredictions(predictions[stratum - strata_.data()]);
      }
    }
    // The more a refit costs, the longer until the next.
    const double growth = std::clamp(std::sqrt(population_.size * keys.size() / 2e6), 0.3, 2.0);
    next_refit_ = static_cast<std::size_t>(drawn_.size() * (1 + growth));
  }

  bool IsDone(const Stratum& stratum) const {
    if (stratum.progress.unknown == 0) return true;
    if (options_.discovers_groups && MayHideGroup(stratum)) return false;
    return std::ranges::all_of(stratum.cells, [&](const auto& each) {
      return each.second.sequence.IsDone(stratum.progress);
    });
  }

  // Whether a group may well have been missed that has a hundredth of the rows, or a total beyond
  // the absolute error. Where there is no such error to go by, some group must have been found.
  bool MayHideGroup(const Stratum& stratum) const {
    double share = 0.01;
    for (const Goal& goal : goals_) {
      if (!goal.is_average && !goal.is_range_assumed && goal.absolute_error > 0) {
        const double most = std::max(-goal.range->low, goal.range->high);
        share = std::min(share, goal.absolute_error / (most * stratum.progress.unknown));
      } else if (stratum.cells.empty()) {
        return true;
      }
    }
    return stratum.progress.draws * share < -std::log(risk_ * share);
  }

  const Population& population_;
  const Options options_;
  Random random_;
  std::vector<bool> is_known_;
  std::vector<Goal> goals_;
  std::vector<ValuesSeen> values_seen_;
  std::vector<Stratum> strata_;
  double risk_ = 0;  // Each stratum's or, with per_group, each group's.

  bool has_begun_ = false;
  std::vector<Stratum*> open_;
  RowNumbers proposed_;
  RowNumbers drawn_;
  std::map<Key, std::vector<RowAmount>> history_;
  std::map<Key, AmountPredictor> predictors_;
  std::size_t next_refit_ = 24;  // In draws.
};

Estimation::Estimation(const Population& population, Options options)
    : state_(std::make_unique<State>(population, std::move(options))) {}

Estimation::~Estimation() = default;

void Estimation::Know(std::span<const std::uint32_t> rows,
                      std::span<const Contribution> contributions) {
  state_->Know(rows, contributions);
}

RowNumbers Estimation::Propose(std::size_t fewest) { return state_->Propose(fewest); }

RowNumbers Estimation::Upcoming(std::size_t count) const { return state_->Upcoming(count); }

double Estimation::DrawsLeft() const { return state_->DrawsLeft(); }

void Estimation::Observe(std::size_t count, std::span<const Contribution> contributions) {
  state_->Observe(count, contributions);
}

bool Estimation::IsDone() const { return state_->IsDone(); }

Estimation::Estimate Estimation::Of(std::uint32_t stratum, std::uint32_t group,
                                    std::uint32_t measure) const {
  return state_->Of(stratum, group, measure);
}

}  // namespace viva
