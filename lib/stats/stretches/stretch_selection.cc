#include "stats/stretches/stretch_selection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "stats/random.h"
#include "stats/spread_order.h"
#include "stats/stretches/bisection.h"
#include "stats/stretches/certifier.h"
#include "stats/stretches/run_model.h"
#include "stats/stretches/selection_plan.h"

namespace viva {
namespace {

// Each round predicts the rows, plans a selection, and ends if the audits certify it. Otherwise it
// makes the tests that are forecast to spare more draws than they cost, and draws for the rest.
class StretchSelection final : public Selection {
 public:
  StretchSelection(const Population& population, StretchOptions options)
      : options_(std::move(options)),
        random_(options_.seed),
        certifier_(population, options_),
        outcomes_(certifier_.outcomes()),
        model_(population),
        spread_(population.size, random_),
        looks_(options_.windows && options_.recall ? options_.windows->Looks() : RowNumbers()),
        certified_{RowMask(population.size)} {
    for (std::size_t i = 0; i < kChanceClasses; ++i) chances_[i] = ChanceOfClass(i);
  }

  void Know(std::span<const std::uint32_t> rows, std::span<const std::uint8_t> hits) override {
    certifier_.Know(rows, hits);
  }

  RowNumbers Propose(std::size_t fewest) override {
    proposed_.clear();
    fewest_ = std::max<std::size_t>(fewest, 1);
    // A round takes several passes over the rows, so there are few.
    round_ = std::max<std::size_t>({fewest_, 16, tests_ / (options_.may_stop_early ? 12 : 8)});
    while (proposed_.empty() && !IsDone()) {
      std::erase_if(looks_, [&](std::uint32_t row) { return !IsOpen(row); });
      if (outcomes_.hits() == 0) {
        SeekFirstHit();
      } else {
        FollowPlan();
      }
    }
    return proposed_;
  }

  void Observe(std::span<const std::uint8_t> hits) override {
    const std::size_t count = std::min(hits.size(), proposed_.size());
    certifier_.Know(std::span(proposed_).first(count), hits);
    tests_ += count;
    if (count < proposed_.size()) return;
    certifier_.wrong_rows.Settle();
    certifier_.missed_rows.Settle();
  }

  bool IsDone() const override { return is_done_ || outcomes_.known() == outcomes_.size(); }

  RowNumbers Selected() const override {
    const RowMask mask = certifier_.Update(certified_).rows;
    RowNumbers rows;
    for (std::uint32_t row = 0; row < mask.size(); ++row) {
      if (mask[row]) rows.push_back(row);
    }
    return rows;
  }

  double Bound() const override { return certifier_.Update(certified_).recall; }

 private:
  bool MissesNothing() const { return options_.recall == 1; }
  bool IsOpen(std::uint32_t row) const {
    return outcomes_[row] == RowState::kUnknown && certifier_.possible()[row];
  }
  bool HasRoom() const { return proposed_.size() < round_; }

  void Add(std::uint32_t row) {
    if (!IsOpen(row)) return;
    certifier_.Propose(row);
    proposed_.push_back(row);
  }

  void AddWhileThereIsRoom(std::span<const std::uint32_t> rows) {
    for (std::size_t i = 0; i < rows.size() && HasRoom(); ++i) Add(rows[i]);
  }

  void Explore(std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      if (const auto row = model_.proxies().Explore(random_)) Add(*row);
    }
  }

  // Without a recall, evenly spaced tests are all that looks for events that the proxies miss.
  bool OwesSweep() const {
    const double fair = std::sqrt(outcomes_.size()) * (model_.proxies().is_informed() ? 1 : 8);
    return !options_.recall && !spread_.IsOver() &&
           static_cast<double>(spread_.visits()) < std::max(fair, 128.0);
  }

  // The looks leave no room for a long window outside the selection, so they serve for any recall.
  bool TakesLooks(double draws_otherwise) const {
    return !looks_.empty() && (MissesNothing() || static_cast<double>(looks_.size()) <=
                                                      std::max<double>(tests_, draws_otherwise));
  }

  void SeekFirstHit() {
    round_ = std::max({round_, std::size_t{32}, tests_ / 4});
    if (TakesLooks(0)) return AddWhileThereIsRoom(looks_);
    if (options_.recall || OwesSweep()) {
      Explore(tests_ < 256 ? round_ * 2 / 3 : round_ / 8);
      while (HasRoom() && !spread_.IsOver()) Add(spread_.Next());
    }
    is_done_ = proposed_.empty();
  }

  void FollowPlan() {
    Predict();
    const PlanGoal goal{options_.precision, options_.recall, options_.recall ? 0 : PriceOfMissed()};
    const SelectionPlan plan =
        PlanRowsToSelect(certifier_, classes_, chances_, goal, std::move(planned_));
    planned_ = plan.rows;
    expected_hits_ = plan.expected_hits;
    Certificate certificate = certifier_.Certify(plan.rows);
    const bool is_precise = Keep(certificate);
    const double recall = options_.recall.value_or(1);
    if (recall == 1 || certificate.recall < recall) {
      if (options_.may_stop_early && CatchUp()) return;
      AddSearch(plan, is_precise);
    }
    // With no recall to audit, it is the search that must have come to an end.
    if (is_precise && (recall == 1 ? proposed_.empty() : certificate.recall >= recall)) {
      certified_ = std::move(certificate);
      is_done_ = true;
      return;
    }
    if (MissesNothing() && !looks_.empty()) return;
    // The precision comes first, since its draws tell the most about the stretches.
    if (!is_precise || plan.precision.draws >= 1) AddDraws(plan, true);
    if (recall < 1) AddDraws(plan, false);
    // The forecast may have been too hopeful, or the draws so few that none came.
    if (proposed_.empty()) is_done_ = !AddAnyRows();
  }

  void AddSearch(const SelectionPlan& plan, bool is_precise) {
    if (options_.windows) MeasureShortWindows(plan);
    if (TakesLooks(plan.recall.is_feasible ? plan.recall.draws : 0)) {
      if (!options_.may_stop_early) round_ = std::max(round_, looks_.size() / 4);
      return AddWhileThereIsRoom(looks_);
    }
    while (HasRoom() && OwesSweep()) Add(spread_.Next());
    if (!MissesNothing() || (proposed_.empty() && !is_precise)) Bisect(plan);
  }

  // A hit in a window that is too short is of no use, so the model learns it as a miss.
  void Predict() {
    std::vector<KnownOutcome> known;
    for (std::uint32_t row = 0; row < outcomes_.size(); ++row) {
      if (outcomes_.IsKnown(row))
        known.push_back({row, certifier_.hits()[row] && certifier_.possible()[row]});
    }
    classes_ = model_.Predict(std::move(known));
  }

  // Without a recall, the search goes on while doubling its tests would add a tenth to the hits.
  double PriceOfMissed() const {
    const double found = std::max<double>(expected_hits_, outcomes_.hits());
    return 10 * std::max<double>(tests_, 100) / found;
  }

  // Makes these rows the selection so far, if they are precise and more than it has.
  bool Keep(const Certificate& certificate) {
    const bool is_precise = certifier_.IsPrecise(certificate);
    if (is_precise && certificate.size >= certified_.size) certified_ = certificate;
    return is_precise;
  }

  // Audits the precision of what has been found, if the selection so far lacks much of it.
  bool CatchUp() {
    const SelectionPlan plan =
        PlanRowsToSelect(certifier_, classes_, chances_,
                         {options_.precision, std::nullopt, PriceOfMissed() / 10}, {});
    if (!plan.precision.is_feasible || plan.expected_hits < 1.3 * certified_.size ||
        plan.precision.draws > 100 + static_cast<double>(tests_) / 4 ||
        Keep(certifier_.Certify(plan.rows)))
      return false;
    AddDraws(plan, true);
    return !proposed_.empty();
  }

  // A known hit must not be left out, or be padded to a long window, without a look at its length.
  void MeasureShortWindows(const SelectionPlan& plan) {
    RowMask hits = certifier_.hits();
    if (MissesNothing()) {
      hits = options_.windows->Unsupported(hits, plan.rows);
    } else {
      for (std::size_t row = 0; row < hits.size(); ++row)
        hits[row] = hits[row] && certifier_.possible()[row] && !plan.rows[row];
    }
    AddWhileThereIsRoom(options_.windows->Measure(hits, certifier_.possible(), outcomes_));
  }

  void Bisect(const SelectionPlan& plan) {
    std::vector<float> costs(outcomes_.size());
    for (std::uint32_t row = 0; row < costs.size(); ++row) {
      const double chance = chances_[classes_[row]];
      const double cost =
          plan.rows[row] ? plan.precision.price * (1 - chance) : plan.recall.price * chance;
      costs[row] = IsOpen(row) ? static_cast<float>(cost) : -1;
    }
    const bool can_audit = plan.precision.is_feasible && plan.recall.is_feasible;
    // Another score may show the hits that the one in use does not.
    if (!plan.recall.is_feasible) Explore(round_ / 16);
    for (Bisection bisection(model_, classes_, costs); HasRoom();) {
      const std::optional<Bisection::Test> test = bisection.Next();
      if (!test || (test->gain < 1 && (can_audit || proposed_.size() >= round_ / 2))) break;
      Add(test->row);
      // Only a miss that no window can bridge takes rows out.
      if (MissesNothing() && chances_[classes_[test->row]] < 0.5)
        std::ranges::for_each(options_.windows->Break(test->row, 1), [&](auto row) { Add(row); });
    }
  }

  // Fills the round with draws inside the selection or outside, or adds fewer if that should be
  // enough. They raise the lowest exposures, since those decide the bound.
  void AddDraws(const SelectionPlan& plan, bool is_inside) {
    const AuditForecast& forecast = is_inside ? plan.precision : plan.recall;
    if (!HasRoom() || !forecast.is_feasible || forecast.draws_per_level == 0) return;
    ExposureBound& bound = is_inside ? certifier_.wrong_rows : certifier_.missed_rows;
    std::vector<float> stakes(outcomes_.size());
    double drawn = 0;
    for (std::uint32_t row = 0; row < stakes.size(); ++row) {
      if (!IsOpen(row) || plan.rows[row] != is_inside) continue;
      stakes[row] = forecast.stakes[classes_[row]];
      drawn += std::min<double>(bound.exposure(row), forecast.level) / stakes[row];
    }
    const double wanted = forecast.level * forecast.draws_per_level - drawn;
    const double draws = std::min<double>(round_ - proposed_.size(),
                                          std::max(wanted, 0.0) + std::max(fewest_ / 2.0, 4.0));
    // Each round that no draw could fill shows that the forecast was too low.
    const double boost = 1 + 0.05 * static_cast<double>(rounds_without_draws_);
    const double level = boost * (drawn + draws) / forecast.draws_per_level;
    for (const std::uint32_t row : bound.Draw(stakes, level, 1.5 * draws, random_)) Add(row);
  }

  bool AddAnyRows() {
    const std::size_t count = std::max(fewest_, ++rounds_without_draws_ * round_ / 8);
    while (proposed_.size() < count && HasRoom() && !spread_.IsOver()) Add(spread_.Next());
    return !proposed_.empty();
  }

  const StretchOptions options_;
  Random random_;
  Certifier certifier_;
  const OutcomeTable& outcomes_;
  RunModel model_;
  SpreadOrder spread_;
  RowNumbers looks_;  // Those of the window rule that are left.
  std::vector<ChanceClass> classes_;
  std::array<double, kChanceClasses> chances_{};
  RowMask planned_;  // The rows of the last plan.
  double expected_hits_ = 0;

  Certificate certified_;
  bool is_done_ = false;
  RowNumbers proposed_;
  std::size_t fewest_ = 1;
  std::size_t round_ = 1;
  std::size_t tests_ = 0;
  std::size_t rounds_without_draws_ = 0;
};

}  // namespace

std::unique_ptr<Selection> SelectStretches(const Population& population, StretchOptions options) {
  return std::make_unique<StretchSelection>(population, std::move(options));
}

}  // namespace viva
