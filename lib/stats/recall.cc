#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>
#include <vector>

#include "stats/ceiling.h"
#include "stats/leads.h"
#include "stats/ledger.h"
#include "stats/random.h"
#include "stats/selection.h"
#include "stats/spread_order.h"

namespace viva {
namespace {

// Rounds, and steps along a run, grow by one part in so many.
constexpr std::uint32_t kStepsToDouble = 48;

// Bounds the number of hits. Draws made while the search still pays are often hits, which would
// ruin a bold bet, so the risk is shared among ceilings that count different draws.
class Certificate {
 public:
  Certificate(double risk, bool is_exhaustive)
      : by_all_(risk * (is_exhaustive ? 0.6 : 0.06), 0.2),
        until_surprise_(risk * (is_exhaustive ? 0.2 : 0.6), 1),
        after_surprise_(risk * (is_exhaustive ? 0.2 : 0.34), 0.35) {}

  // A draw is late if the search had nothing to suggest. A surprise is a late draw that hits.
  void Add(bool hit, bool is_late, double found, double unknown) {
    by_all_.Add(hit, found, unknown);
    if (is_late) (is_surprised_ ? after_surprise_ : until_surprise_).Add(hit, found, unknown);
    has_surprise_ |= is_late && hit;
  }

  // The rest of a surprise's round was drawn before the search could take it in.
  void EndRound() {
    is_surprised_ = has_surprise_;
    most_hits_ =
        std::min({most_hits_, by_all_.Most(), until_surprise_.Most(), after_surprise_.Most()});
  }

  bool is_surprised() const { return is_surprised_; }
  double most_hits() const { return most_hits_; }

 private:
  Ceiling by_all_;
  Ceiling until_surprise_;
  Ceiling after_surprise_;
  bool has_surprise_ = false;
  bool is_surprised_ = false;
  double most_hits_ = std::numeric_limits<double>::infinity();
};

class RecallSelection final : public Selection {
 public:
  RecallSelection(const Population& population, double recall, double confidence,
                  std::uint64_t seed)
      : recall_(recall < 1 ? recall : 1),
        random_(seed),
        ledger_(population),
        leads_(population, ledger_, Leads::Scope::kEverything),
        sweep_(population.size, random_),
        urn_(population.size),
        certificate_(1 - confidence, recall_ == 1) {
    std::iota(urn_.begin(), urn_.end(), 0);
  }

  void Know(std::span<const std::uint32_t> rows, std::span<const std::uint8_t> hits) override {
    for (std::size_t i = 0; i < rows.size(); ++i) Learn(rows[i], hits[i], false);
  }

  RowNumbers Propose(std::size_t fewest) override {
    proposed_.clear();
    FollowRuns(fewest);
    if (!IsCertified()) Probe(std::max<std::size_t>({fewest, probes_ / kStepsToDouble, 1}));
    RowNumbers rows;
    for (const Test& test : proposed_) rows.push_back(test.row);
    return rows;
  }

  void Observe(std::span<const std::uint8_t> hits) override {
    for (std::size_t i = 0; i < std::min(hits.size(), proposed_.size()); ++i) {
      const auto [row, reason] = proposed_[i];
      if (reason >= Reason::kEarlyDraw) {
        certificate_.Add(hits[i], reason == Reason::kLateDraw, ledger_.hits(), Unknown());
        ++draws_;
      }
      ++tests_;
      probes_ += reason != Reason::kRun;
      Learn(row, hits[i], reason >= Reason::kSweep);
    }
    certificate_.EndRound();
    proposed_.clear();
  }

  bool IsDone() const override {
    return IsCertified() && std::ranges::none_of(ends_, [&](End end) { return IsOpen(end); });
  }

  RowNumbers Selected() const override { return ledger_.Hits(); }

  double Bound() const override {
    const double found = ledger_.hits();
    const double ceiling = certificate_.most_hits();
    // A ceiling below what has been found was wrong, and does not show that nothing is left.
    const double most = std::min(ceiling < found ? found + 1 : ceiling, found + Unknown());
    return most > 0 ? found / most : 1;
  }

 private:
  enum class Reason : std::uint8_t { kRun, kLead, kSweep, kEarlyDraw, kLateDraw };

  struct Test {
    std::uint32_t row;
    Reason reason;
  };

  // A hit, and a side on which its run may go on.
  struct End {
    std::uint32_t row;
    int side;
  };

  double Unknown() const { return ledger_.size() - ledger_.known(); }
  bool IsCertified() const { return Unknown() == 0 || (recall_ < 1 && Bound() >= recall_); }

  bool IsOpen(End end) const {
    const auto next = ledger_.Beside(end.row, end.side);
    return next && !ledger_.IsKnown(*next);
  }

  void Add(Test test) {
    ledger_.Propose(test.row);
    proposed_.push_back(test);
  }

  void Learn(std::uint32_t row, bool hit, bool was_blind) {
    if (!ledger_.Know(row, hit)) return;
    leads_.Learn(row, was_blind);
    for (const End end : {End{row, -1}, End{row, 1}}) {
      if (hit && IsOpen(end)) ends_.push_back(end);
    }
  }

  // Steps grow with the run, as one that is long so far is not about to end. They grow faster if
  // there is nothing else to fill a round with.
  void FollowRuns(std::size_t fewest) {
    constexpr std::uint32_t kLongestStep = 1024;
    std::erase_if(ends_, [&](End end) { return !IsOpen(end); });
    for (const auto [end, side] : ends_) {
      std::uint32_t length = 1;
      for (auto row = ledger_.Beside(end, -side);
           row && ledger_[*row] == Mark::kHit && length < kLongestStep * kStepsToDouble;
           row = ledger_.Beside(*row, -side))
        ++length;
      const std::size_t filling =
          is_cold_ ? std::min<std::size_t>(fewest / ends_.size(), length / 2) : 0;
      const std::size_t steps = std::max<std::size_t>(length / kStepsToDouble + 1, filling);
      auto row = ledger_.Beside(end, side);
      for (std::size_t step = 0; step < steps; ++step) {
        if (!row || ledger_[*row] != Mark::kUnknown) break;
        Add({*row, Reason::kRun});
        row = ledger_.Beside(*row, side);
      }
    }
  }

  // Fills the round. The draws come last, so each is uniform over the rows unknown at its turn.
  void Probe(std::size_t size) {
    // A budget may end it at any time, so some draws are always made for Bound().
    const std::size_t due = (tests_ + size) / (recall_ == 1 ? 8 : 128);
    const std::size_t owed = due - std::min(due, draws_);
    leads_.Review();
    is_cold_ = false;
    while (proposed_.size() + owed < size && !is_cold_) {
      const std::optional<Test> test = Search();
      if (test) Add(*test);
      is_cold_ = !test;
    }
    // A draw might land in the rest of a long run, and lose the boldest bet for nothing.
    const bool is_late = is_cold_ && (ends_.empty() || !AreRunsLong());
    if (!is_late) size = proposed_.size() + owed;
    while (proposed_.size() < size && ledger_.available() > 0) {
      const std::uint32_t row = Draw(urn_, random_);
      if (ledger_[row] == Mark::kUnknown)
        Add({row, is_late ? Reason::kLateDraw : Reason::kEarlyDraw});
    }
  }

  double UsualRun() const { return ledger_.hits() / std::max<double>(ledger_.runs(), 1); }
  bool AreRunsLong() const { return UsualRun() >= 16; }

  // Once the leads are seen to miss runs, evenly spaced tests find those sooner than draws would.
  std::optional<Test> Search() {
    constexpr double kTestsPerRun = 1.75;
    if (const auto row = leads_.Next()) return Test{*row, Reason::kLead};
    if (!certificate_.is_surprised() || !AreRunsLong()) return std::nullopt;
    while (sweep_.visits() < recall_ * kTestsPerRun * ledger_.size() / UsualRun()) {
      const std::uint32_t row = sweep_.Next();
      if (ledger_[row] == Mark::kUnknown) return Test{row, Reason::kSweep};
    }
    return std::nullopt;
  }

  const double recall_;
  Random random_;
  Ledger ledger_;
  Leads leads_;
  SpreadOrder sweep_;
  std::vector<End> ends_;
  RowNumbers urn_;  // Every available row, and some that no longer are.
  Certificate certificate_;
  std::vector<Test> proposed_;
  bool is_cold_ = false;  // The search had nothing more to suggest in the last round.
  std::size_t tests_ = 0;
  std::size_t probes_ = 0;  // The tests that did not follow a run.
  std::size_t draws_ = 0;
};

}  // namespace

std::unique_ptr<Selection> SelectForRecall(const Population& population, double recall,
                                           double confidence, std::uint64_t seed) {
  return std::make_unique<RecallSelection>(population, recall, confidence, seed);
}

}  // namespace viva
