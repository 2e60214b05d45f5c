#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>
#include <vector>

#include "stats/outcome_table.h"
#include "stats/random.h"
#include "stats/ranked_search.h"
#include "stats/selection.h"
#include "stats/spread_order.h"
#include "stats/upper_confidence_bound.h"

namespace viva {
namespace {

// Rounds, and steps along a run, grow by 1 / kStepsToDouble.
constexpr std::uint32_t kStepsToDouble = 48;

// Bounds the number of hits. Draws made while the search still finds hits are often hits, which
// would ruin an all-in bet, so the risk is shared among three bounds that count different draws.
class HitBound {
 public:
  HitBound(double risk, bool is_exhaustive)
      : by_all_(risk * (is_exhaustive ? 0.6 : 0.06), 0.2),
        until_late_hit_(risk * (is_exhaustive ? 0.2 : 0.6), 1),
        after_late_hit_(risk * (is_exhaustive ? 0.2 : 0.34), 0.35) {}

  // A draw is late if the search had nothing to suggest.
  void Add(bool hit, bool is_late, double found, double unknown) {
    by_all_.Add(hit, found, unknown);
    UpperConfidenceBound& late = had_late_hit_ ? after_late_hit_ : until_late_hit_;
    if (is_late) late.Add(hit, found, unknown);
    saw_late_hit_ |= is_late && hit;
  }

  // A late hit takes effect only after its round, whose other draws were made without knowing of
  // it.
  void EndRound() {
    had_late_hit_ = saw_late_hit_;
    most_hits_ =
        std::min({most_hits_, by_all_.Most(), until_late_hit_.Most(), after_late_hit_.Most()});
  }

  bool had_late_hit() const { return had_late_hit_; }
  double most_hits() const { return most_hits_; }

 private:
  UpperConfidenceBound by_all_;
  UpperConfidenceBound until_late_hit_;
  UpperConfidenceBound after_late_hit_;
  bool saw_late_hit_ = false;
  bool had_late_hit_ = false;
  double most_hits_ = std::numeric_limits<double>::infinity();
};

class RecallSelection final : public Selection {
 public:
  RecallSelection(const Population& population, double recall, double confidence,
                  std::uint64_t seed)
      : recall_(recall < 1 ? recall : 1),
        random_(seed),
        outcomes_(population),
        search_(population, outcomes_, RankedSearch::Scope::kEverything),
        sweep_(population.size, random_),
        undrawn_(population.size),
        hit_bound_(1 - confidence, recall_ == 1) {
    std::iota(undrawn_.begin(), undrawn_.end(), 0);
  }

  void Know(std::span<const std::uint32_t> rows, std::span<const std::uint8_t> hits) override {
    for (std::size_t i = 0; i < rows.size(); ++i) Learn(rows[i], hits[i], false);
  }

  RowNumbers Propose(std::size_t fewest) override {
    proposed_.clear();
    FollowRuns(fewest);
    if (!IsCertified())
      FillRound(std::max<std::size_t>({fewest, search_tests_ / kStepsToDouble, 1}));
    RowNumbers rows;
    for (const Test& test : proposed_) rows.push_back(test.row);
    return rows;
  }

  void Observe(std::span<const std::uint8_t> hits) override {
    for (std::size_t i = 0; i < std::min(hits.size(), proposed_.size()); ++i) {
      const auto [row, reason] = proposed_[i];
      if (reason >= Reason::kEarlyDraw) {
        hit_bound_.Add(hits[i], reason == Reason::kLateDraw, outcomes_.hits(), Unknown());
        ++draws_;
      }
      ++tests_;
      search_tests_ += reason != Reason::kRun;
      Learn(row, hits[i], reason >= Reason::kSweep);
    }
    hit_bound_.EndRound();
    proposed_.clear();
  }

  bool IsDone() const override {
    return IsCertified() && std::ranges::none_of(ends_, [&](End end) { return IsOpen(end); });
  }

  RowNumbers Selected() const override { return outcomes_.Hits(); }

  double Bound() const override {
    const double found = outcomes_.hits();
    const double upper_bound = hit_bound_.most_hits();
    // A bound below what has been found was wrong, and does not show that nothing is left.
    const double most = std::min(upper_bound < found ? found + 1 : upper_bound, found + Unknown());
    return most > 0 ? found / most : 1;
  }

 private:
  enum class Reason : std::uint8_t { kRun, kRanked, kSweep, kEarlyDraw, kLateDraw };

  struct Test {
    std::uint32_t row;
    Reason reason;
  };

  // A hit, and a side on which its run may go on.
  struct End {
    std::uint32_t row;
    int side;
  };

  double Unknown() const { return outcomes_.size() - outcomes_.known(); }
  bool IsCertified() const { return Unknown() == 0 || (recall_ < 1 && Bound() >= recall_); }

  bool IsOpen(End end) const {
    const auto next = outcomes_.Beside(end.row, end.side);
    return next && !outcomes_.IsKnown(*next);
  }

  void Add(Test test) {
    outcomes_.Propose(test.row);
    proposed_.push_back(test);
  }

  void Learn(std::uint32_t row, bool hit, bool was_unguided) {
    if (!outcomes_.Know(row, hit)) return;
    search_.Learn(row, was_unguided);
    for (const End end : {End{row, -1}, End{row, 1}}) {
      if (hit && IsOpen(end)) ends_.push_back(end);
    }
  }

  // Extends the runs of hits at their open ends. Steps grow with a run, since a long one is not
  // about to end, and faster if there is nothing else to fill the round with.
  void FollowRuns(std::size_t fewest) {
    constexpr std::uint32_t kLongestStep = 1024;
    std::erase_if(ends_, [&](End end) { return !IsOpen(end); });
    for (const auto [end, side] : ends_) {
      std::uint32_t length = 1;
      for (auto row = outcomes_.Beside(end, -side);
           row && outcomes_[*row] == RowState::kHit && length < kLongestStep * kStepsToDouble;
           row = outcomes_.Beside(*row, -side))
        ++length;
      const std::size_t filling =
          is_search_idle_ ? std::min<std::size_t>(fewest / ends_.size(), length / 2) : 0;
      const std::size_t steps = std::max<std::size_t>(length / kStepsToDouble + 1, filling);
      auto row = outcomes_.Beside(end, side);
      for (std::size_t step = 0; step < steps; ++step) {
        if (!row || outcomes_[*row] != RowState::kUnknown) break;
        Add({*row, Reason::kRun});
        row = outcomes_.Beside(*row, side);
      }
    }
  }

  // Fills the round. The draws come last, so each is uniform over the rows unknown at its turn.
  void FillRound(std::size_t size) {
    // A budget may end the query at any time, so some draws are always made for Bound().
    const std::size_t due = (tests_ + size) / (recall_ == 1 ? 8 : 128);
    const std::size_t owed = due - std::min(due, draws_);
    search_.BeginRound();
    is_search_idle_ = false;
    while (proposed_.size() + owed < size && !is_search_idle_) {
      const std::optional<Test> test = Search();
      if (test) Add(*test);
      is_search_idle_ = !test;
    }
    // A draw might land in the rest of a long run, and lose the all-in bet for nothing.
    const bool is_late = is_search_idle_ && (ends_.empty() || !AreRunsLong());
    if (!is_late) size = proposed_.size() + owed;
    while (proposed_.size() < size && outcomes_.available() > 0) {
      const std::uint32_t row = Draw(undrawn_, random_);
      if (outcomes_[row] == RowState::kUnknown)
        Add({row, is_late ? Reason::kLateDraw : Reason::kEarlyDraw});
    }
  }

  double UsualRun() const { return outcomes_.hits() / std::max<double>(outcomes_.runs(), 1); }
  bool AreRunsLong() const { return UsualRun() >= 16; }

  // Once the rankings are seen to miss runs, evenly spaced tests find those sooner than draws
  // would.
  std::optional<Test> Search() {
    constexpr double kTestsPerRun = 1.75;
    if (const auto row = search_.Next()) return Test{*row, Reason::kRanked};
    if (!hit_bound_.had_late_hit() || !AreRunsLong()) return std::nullopt;
    while (sweep_.visits() < recall_ * kTestsPerRun * outcomes_.size() / UsualRun()) {
      const std::uint32_t row = sweep_.Next();
      if (outcomes_[row] == RowState::kUnknown) return Test{row, Reason::kSweep};
    }
    return std::nullopt;
  }

  const double recall_;
  Random random_;
  OutcomeTable outcomes_;
  RankedSearch search_;
  SpreadOrder sweep_;
  std::vector<End> ends_;
  RowNumbers undrawn_;  // Every available row, and some that no longer are.
  HitBound hit_bound_;
  std::vector<Test> proposed_;
  bool is_search_idle_ = false;  // The search had nothing more to suggest in the last round.
  std::size_t tests_ = 0;
  std::size_t search_tests_ = 0;  // The tests that did not follow a run.
  std::size_t draws_ = 0;
};

}  // namespace

std::unique_ptr<Selection> SelectForRecall(const Population& population, double recall,
                                           double confidence, std::uint64_t seed) {
  return std::make_unique<RecallSelection>(population, recall, confidence, seed);
}

}  // namespace viva
