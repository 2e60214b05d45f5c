#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "stats/ceiling.h"
#include "stats/leads.h"
#include "stats/ledger.h"
#include "stats/predictor.h"
#include "stats/random.h"
#include "stats/selection.h"
#include "stats/spread_order.h"

namespace viva {
namespace {

// Rows that are fixed beforehand, and then drawn from to bound how many of them are misses.
struct Audit {
  double MostMissesLeft() const {
    return std::clamp<double>(ceiling.Most() - misses, 0, urn.size());
  }

  RowNumbers urn;
  Ceiling ceiling;
  std::size_t draws_left = 0;
  double draws = 0;
  double misses = 0;
};

// It works in stages, each half as large as all before it. After each it guesses every row's
// chance, and audits the likeliest if that would add enough to what it can vouch for.
class PrecisionSelection final : public Selection {
 public:
  PrecisionSelection(const Population& population, double precision, double confidence,
                     std::uint64_t seed)
      : precision_(precision < 1 ? std::max(precision, 0.0) : 1),
        risk_(1 - confidence),
        random_(seed),
        ledger_(population),
        leads_(population, ledger_, Leads::Scope::kEverything),
        predictor_(population),
        spread_(population.size, random_),
        outcomes_(population.size, std::numeric_limits<float>::quiet_NaN()),
        is_vouched_(population.size) {}

  void Know(std::span<const std::uint32_t> rows, std::span<const std::uint8_t> hits) override {
    for (std::size_t i = 0; i < rows.size(); ++i) Learn(rows[i], hits[i], false);
    cached_hits_ = ledger_.hits();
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
      const auto [row, is_blind] = proposed_[i];
      if (audit_) {
        audit_->ceiling.Add(!hits[i], audit_->misses, audit_->urn.size() + proposed_.size() - i);
        audit_->misses += !hits[i];
        ++audit_->draws;
      }
      tested_.push_back(row);
      Learn(row, hits[i], is_blind);
    }
    if (audit_ && hits.size() >= proposed_.size()) JudgeAudit();
    proposed_.clear();
  }

  bool IsDone() const override { return is_done_ || ledger_.known() == ledger_.size(); }

  RowNumbers Selected() const override {
    RowNumbers rows;
    for (std::uint32_t row = 0; row < ledger_.size(); ++row) {
      if (is_vouched_[row] || ledger_[row] == Mark::kHit) rows.push_back(row);
    }
    return rows;
  }

  double Bound() const override { return Precision(vouched_, std::min(most_misses_, vouched_)); }

 private:
  struct Test {
    std::uint32_t row;
    bool is_blind;
  };

  // Of the known hits together with so many other rows, of which so many are misses.
  double Precision(double others, double misses) const {
    return misses > 0 ? 1 - misses / (ledger_.hits() + others) : 1;
  }

  void Learn(std::uint32_t row, bool hit, bool was_blind) {
    if (!ledger_.Know(row, hit)) return;
    leads_.Learn(row, was_blind);
    outcomes_[row] = hit;
    if (!is_vouched_[row]) return;
    is_vouched_[row] = false;
    --vouched_;
    if (!hit) most_misses_ = std::max(most_misses_ - 1, 0.0);
  }

  void Add(Test test) {
    ledger_.Propose(test.row);
    proposed_.push_back(test);
  }

  void ProposeDraws(std::size_t count) {
    for (; proposed_.size() < count && audit_->draws_left > 0; --audit_->draws_left)
      Add({Draw(audit_->urn, random_), false});
  }

  void ProposeSearch(std::size_t count) {
    leads_.Review();
    while (proposed_.size() < count && lead_tests_left_ > 0) {
      const auto row = leads_.Next();
      if (!row) break;
      if (is_candidate_[*row]) {
        leads_.Withdraw(*row);
        continue;
      }
      Add({*row, false});
      --lead_tests_left_;
    }
    while (proposed_.size() < count && !plan_.empty()) {
      const Test test = Draw(plan_, random_);
      if (ledger_[test.row] == Mark::kUnknown) Add(test);
    }
  }

  void BeginStage() {
    const std::vector<float> chances = predictor_.Guess(outcomes_, tested_);
    RowNumbers candidates = ChooseCandidates(chances);
    double found = ledger_.hits() - cached_hits_;
    for (const std::uint32_t row : candidates) found += chances[row];
    const bool has_settled = HasSettled(found);
    found_ = {found_[1], found};

    // An audit costs draws and a share of the risk, so it has to add a good deal, or be the last.
    const double selected = ledger_.hits() + vouched_;
    const double gain = static_cast<double>(candidates.size()) - vouched_;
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
    audit_ = Audit{std::move(candidates), Ceiling(risk, 0.25), draws};
    JudgeAudit();
  }

  // Whether two stages have hardly changed what is found, after a fair search.
  bool HasSettled(double found) const {
    const double fair = std::sqrt(ledger_.size()) * (leads_.HaveCluesPaid() ? 1 : 8);
    const auto [least, most] = std::minmax({found, found_[0], found_[1]});
    const bool was_fair = spread_.IsOver() || spread_.visits() >= std::max(fair, 128.0);
    return was_fair && most <= 1.1 * least;
  }

  // The likeliest rows, as many as should pass an audit with ease. Each is likelier than not.
  RowNumbers ChooseCandidates(std::span<const float> chances) const {
    RowNumbers rows;
    for (std::uint32_t row = 0; row < chances.size() && precision_ < 1; ++row) {
      if (chances[row] > 0.5 && !ledger_.IsKnown(row)) rows.push_back(row);
    }
    std::ranges::stable_sort(rows, std::greater(), [&](std::uint32_t row) { return chances[row]; });
    double misses = 0;
    std::size_t count = 0;
    for (; count < rows.size(); ++count) {
      misses += 1 - chances[rows[count]];
      if (Precision(count + 1.0, misses / boldness_) < precision_) break;
    }
    rows.resize(count);
    return rows;
  }

  // The next stage avoids the candidates. It tests evenly, by the leads, and by the guesses.
  void Plan(std::span<const float> chances, std::span<const std::uint32_t> candidates) {
    is_candidate_.assign(ledger_.size(), false);
    for (const std::uint32_t row : candidates) is_candidate_[row] = true;
    const auto is_open = [&](std::uint32_t row) {
      return !ledger_.IsKnown(row) && !is_candidate_[row];
    };
    const std::uint64_t count = std::max<std::uint64_t>(24, spread_.visits() / 2);
    for (std::uint64_t i = 0; i < count && !spread_.IsOver(); ++i) {
      if (const std::uint32_t row = spread_.Next(); is_open(row)) plan_.push_back({row, true});
    }
    lead_tests_left_ = count;

    constexpr double kMostTestsPerWeight = 50;  // Few go to rows that are all unlikely.
    // These are at even steps of the running total of the weights, and so apart from one another.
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

  void JudgeAudit() {
    const double misses = audit_->MostMissesLeft();
    if (Precision(audit_->urn.size(), misses) >= precision_) {
      is_vouched_.assign(ledger_.size(), false);
      for (const std::uint32_t row : audit_->urn) is_vouched_[row] = true;
      vouched_ = audit_->urn.size();
      most_misses_ = misses;
      is_done_ = is_last_audit_;
      audit_.reset();
    } else if (audit_->draws_left == 0 || IsHopeless(*audit_)) {
      boldness_ /= 2;
      audit_.reset();
    }
  }

  bool IsHopeless(const Audit& audit) const {
    const double rate = (audit.misses - std::sqrt(audit.misses) - 1) / std::max(audit.draws, 1.0);
    return Precision(audit.urn.size(), rate * audit.urn.size() / 0.7) < precision_;
  }

  const double precision_;
  const double risk_;
  Random random_;
  Ledger ledger_;
  Leads leads_;
  Predictor predictor_;
  SpreadOrder spread_;
  std::vector<float> outcomes_;
  RowNumbers tested_;
  double cached_hits_ = 0;

  std::vector<Test> proposed_;
  bool is_done_ = false;

  std::vector<Test> plan_;  // What is left of this stage.
  std::size_t lead_tests_left_ = 0;
  std::vector<bool> is_candidate_;
  std::array<double, 2> found_{};  // New hits, known or expected, before the last two stages.

  std::optional<Audit> audit_;
  double audits_ = 0;
  bool is_last_audit_ = false;
  double boldness_ = 0.4;  // The share of the misses allowed that candidates are expected to have.

  std::vector<bool> is_vouched_;  // The untested rows of the last audit to pass.
  double vouched_ = 0;
  double most_misses_ = 0;  // Among them.
};

}  // namespace

std::unique_ptr<Selection> SelectForPrecision(const Population& population, double precision,
                                              double confidence, std::uint64_t seed) {
  return std::make_unique<PrecisionSelection>(population, precision, confidence, seed);
}

}  // namespace viva
