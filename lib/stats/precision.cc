#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "stats/outcome_table.h"
#include "stats/predictor.h"
#include "stats/random.h"
#include "stats/ranked_search.h"
#include "stats/selection.h"
#include "stats/spread_order.h"
#include "stats/upper_confidence_bound.h"

namespace viva {
namespace {

// Candidate rows, fixed beforehand and then sampled to bound how many of them are misses.
struct Audit {
  double MostMissesLeft() const {
    return std::clamp<double>(upper_bound.Most() - misses, 0, undrawn.size());
  }

  RowNumbers undrawn;
  UpperConfidenceBound upper_bound;
  std::size_t draws_left = 0;
  double draws = 0;
  double misses = 0;
};

// Searches in stages, each half as large as all before it. After each stage it predicts every row's
// chance of a hit, and audits the likeliest rows if that would certify enough new ones.
class PrecisionSelection final : public Selection {
 public:
  PrecisionSelection(const Population& population, double precision, double confidence,
                     std::uint64_t seed)
      : precision_(precision < 1 ? std::max(precision, 0.0) : 1),
        risk_(1 - confidence),
        random_(seed),
        outcomes_(population),
        search_(population, outcomes_, RankedSearch::Scope::kEverything),
        predictor_(population),
        spread_(population.size, random_),
        outcome_values_(population.size, std::numeric_limits<float>::quiet_NaN()),
        is_certified_(population.size) {}

  void Know(std::span<const std::uint32_t> rows, std::span<const std::uint8_t> hits) override {
    for (std::size_t i = 0; i < rows.size(); ++i) Learn(rows[i], hits[i], false);
    cached_hits_ = outcomes_.hits();
  }

  RowNumbers Propose(std::size_t fewest) override {
    const std::size_t wanted = std::max<std::size_t>({fewest, tested_.size() / kRoundsToDouble, 1});
    proposed_.clear();
    while (proposed_.empty() && !IsDone()) {
      if (audit_) {
        ProposeDraws(wanted);
      } else if (!plan_.empty()) {
        ProposeSearch(wanted);
      } else {
        BeginStage();
      }
    }
    RowNumbers rows;
    for (const Test& test : proposed_) rows.push_back(test.row);
    return rows;
  }

  void Observe(std::span<const std::uint8_t> hits) override {
    for (std::size_t i = 0; i < std::min(hits.size(), proposed_.size()); ++i) {
      const auto [row, is_unguided] = proposed_[i];
      if (audit_) {
        audit_->upper_bound.Add(!hits[i], audit_->misses,
                                audit_->undrawn.size() + proposed_.size() - i);
        audit_->misses += !hits[i];
        ++audit_->draws;
      }
      tested_.push_back(row);
      Learn(row, hits[i], is_unguided);
    }
    if (audit_ && hits.size() >= proposed_.size()) CheckAudit();
    proposed_.clear();
  }

  bool IsDone() const override { return is_done_ || outcomes_.known() == outcomes_.size(); }

  RowNumbers Selected() const override {
    RowNumbers rows;
    for (std::uint32_t row = 0; row < outcomes_.size(); ++row) {
      if (is_certified_[row] || outcomes_[row] == RowState::kHit) rows.push_back(row);
    }
    return rows;
  }

  double Bound() const override {
    return Precision(certified_, std::min(most_misses_, certified_));
  }

 private:
  struct Test {
    std::uint32_t row;
    bool is_unguided;
  };

  // The precision of the known hits together with `others` untested rows, of which `misses` fail.
  double Precision(double others, double misses) const {
    return misses > 0 ? 1 - misses / (outcomes_.hits() + others) : 1;
  }

  void Learn(std::uint32_t row, bool hit, bool was_unguided) {
    if (!outcomes_.Know(row, hit)) return;
    search_.Learn(row, was_unguided);
    outcome_values_[row] = hit;
    if (!is_certified_[row]) return;
    is_certified_[row] = false;
    --certified_;
    if (!hit) most_misses_ = std::max(most_misses_ - 1, 0.0);
  }

  void Add(Test test) {
    outcomes_.Propose(test.row);
    proposed_.push_back(test);
  }

  void ProposeDraws(std::size_t count) {
    for (; proposed_.size() < count && audit_->draws_left > 0; --audit_->draws_left)
      Add({Draw(audit_->undrawn, random_), false});
  }

  void ProposeSearch(std::size_t count) {
    search_.BeginRound();
    while (proposed_.size() < count && ranked_tests_left_ > 0) {
      const auto row = search_.Next();
      if (!row) break;
      if (is_candidate_[*row]) {
        search_.Withdraw(*row);
        continue;
      }
      Add({*row, false});
      --ranked_tests_left_;
    }
    while (proposed_.size() < count && !plan_.empty()) {
      const Test test = Draw(plan_, random_);
      if (outcomes_[test.row] == RowState::kUnknown) Add(test);
    }
  }

  void BeginStage() {
    const std::vector<float> chances = predictor_.Predict(outcome_values_, tested_);
    RowNumbers candidates = ChooseCandidates(chances);
    double found = outcomes_.hits() - cached_hits_;
    for (const std::uint32_t row : candidates) found += chances[row];
    const bool has_settled = HasSettled(found);
    found_ = {found_[1], found};

    // An audit costs draws and a share of the risk, so it has to add a good deal, or be the last.
    const double selected = outcomes_.hits() + certified_;
    const double gain = static_cast<double>(candidates.size()) - certified_;
    const bool is_worthwhile = gain > (has_settled ? selected / 50 : selected / 2 + 100);
    is_done_ = has_settled && !is_worthwhile;
    if (is_done_) return;
    Plan(chances, candidates);
    if (!is_worthwhile) return;
    is_last_audit_ = has_settled;
    ++audits_;
    const double risk = risk_ * 2 / ((audits_ + 1) * (audits_ + 2));
    const double enough = 24 * std::log(1 / risk) / (1 - precision_);
    const std::size_t draws = enough < candidates.size() ? enough + 1 : candidates.size();
    audit_ = Audit{std::move(candidates), UpperConfidenceBound(risk, 0.25), draws};
    CheckAudit();
  }

  // Whether two stages have hardly changed what is found, after a fair search.
  bool HasSettled(double found) const {
    const double fair = std::sqrt(outcomes_.size()) * (search_.ProxiesBeatChance() ? 1 : 8);
    const auto [least, most] = std::minmax({found, found_[0], found_[1]});
    const bool was_fair = spread_.IsOver() || spread_.visits() >= std::max(fair, 128.0);
    return was_fair && most <= 1.1 * least;
  }

  // The likeliest rows, as many as should pass an audit with ease. Each has a chance above a half.
  RowNumbers ChooseCandidates(std::span<const float> chances) const {
    RowNumbers rows;
    for (std::uint32_t row = 0; row < chances.size() && precision_ < 1; ++row) {
      if (chances[row] > 0.5 && !outcomes_.IsKnown(row)) rows.push_back(row);
    }
    std::ranges::stable_sort(rows, std::greater(), [&](std::uint32_t row) { return chances[row]; });
    double misses = 0;
    std::size_t count = 0;
    for (; count < rows.size(); ++count) {
      misses += 1 - chances[rows[count]];
      if (Precision(count + 1.0, misses / miss_share_) < precision_) break;
    }
    rows.resize(count);
    return rows;
  }

  // Plans the next stage, which avoids the candidates. It tests evenly spaced rows, the suggestions
  // of the ranked search, and rows sampled by their predicted chance.
  void Plan(std::span<const float> chances, std::span<const std::uint32_t> candidates) {
    is_candidate_.assign(outcomes_.size(), false);
    for (const std::uint32_t row : candidates) is_candidate_[row] = true;
    const auto is_open = [&](std::uint32_t row) {
      return !outcomes_.IsKnown(row) && !is_candidate_[row];
    };
    const std::uint64_t count = std::max<std::uint64_t>(24, spread_.visits() / 2);
    for (std::uint64_t i = 0; i < count && !spread_.IsOver(); ++i) {
      if (const std::uint32_t row = spread_.Next(); is_open(row)) plan_.push_back({row, true});
    }
    ranked_tests_left_ = count;

    constexpr double kMostTestsPerWeight = 50;  // Few go to rows that are all unlikely.
    // Systematic sampling, at even steps of the running total of the weights, keeps the rows apart.
    const auto weight = [&](std::uint32_t row) {
      return is_open(row) ? double{chances[row]} * chances[row] : 0;
    };
    double total = 0;
    for (std::uint32_t row = 0; row < chances.size(); ++row) total += weight(row);
    const double scale = std::min(count / total, kMostTestsPerWeight);
    double due = random_.Fraction();
    for (std::uint32_t row = 0; row < chances.size(); ++row) {
      due += std::min(weight(row) * scale, 1.0);
      if (due < 1) continue;
      --due;
      plan_.push_back({row, false});
    }
  }

  void CheckAudit() {
    const double misses = audit_->MostMissesLeft();
    if (Precision(audit_->undrawn.size(), misses) >= precision_) {
      is_certified_.assign(outcomes_.size(), false);
      for (const std::uint32_t row : audit_->undrawn) is_certified_[row] = true;
      certified_ = audit_->undrawn.size();
      most_misses_ = misses;
      is_done_ = is_last_audit_;
      audit_.reset();
    } else if (audit_->draws_left == 0 || CannotPass(*audit_)) {
      miss_share_ /= 2;
      audit_.reset();
    }
  }

  bool CannotPass(const Audit& audit) const {
    const double rate = (audit.misses - std::sqrt(audit.misses) - 1) / std::max(audit.draws, 1.0);
    return Precision(audit.undrawn.size(), rate * audit.undrawn.size() / 0.7) < precision_;
  }

  const double precision_;
  const double risk_;
  Random random_;
  OutcomeTable outcomes_;
  RankedSearch search_;
  Predictor predictor_;
  SpreadOrder spread_;
  std::vector<float> outcome_values_;
  RowNumbers tested_;
  double cached_hits_ = 0;

  std::vector<Test> proposed_;
  bool is_done_ = false;

  std::vector<Test> plan_;  // What is left of this stage.
  std::size_t ranked_tests_left_ = 0;
  std::vector<bool> is_candidate_;
  std::array<double, 2> found_{};  // New hits, known or expected, before the last two stages.

  std::optional<Audit> audit_;
  double audits_ = 0;
  bool is_last_audit_ = false;
  // The share of the allowed misses that candidates may be expected to have.
  double miss_share_ = 0.4;

  std::vector<bool> is_certified_;  // The untested rows of the last audit to pass.
  double certified_ = 0;
  double most_misses_ = 0;  // Among the certified rows.
};

}  // namespace

std::unique_ptr<Selection> SelectForPrecision(const Population& population, double precision,
                                              double confidence, std::uint64_t seed) {
  return std::make_unique<PrecisionSelection>(population, precision, confidence, seed);
}

}  // namespace viva
