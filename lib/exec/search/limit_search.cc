#include <algorithm>
#include <cmath>
#include <optional>

#include "exec/budget.h"
#include "exec/search/search.h"
#include "stats/limit_sampler.h"

namespace viva {
namespace {

// Sampling spreads over a partition of about this many rows, which bounds the work before a call.
constexpr std::uint32_t kRowsPerPartition = 1 << 20;
constexpr std::uint32_t kRowsPerProxySample = 4;
// One round in this many takes rows in order, as keyframes may miss what is brief or periodic.
constexpr std::size_t kRoundsPerSweep = 4;
// The query may do without a failed row, so failures are put off. More than this are no accident.
constexpr std::size_t kMostFailuresPutOff = 16;

// Gives the cached hits, and then those that a LimitSampler finds, until the LIMIT is met.
class LimitSearch final : public Search {
 public:
  using Search::Search;

 private:
  absl::StatusOr<bool> Advance() override {
    if (!hits_.empty()) {
      RETURN_IF_ERROR(EmitHits());
    } else if (sampler_ && misses_ >= candidates_.tests_to_pay().value_or(HUGE_VAL)) {
      RETURN_IF_ERROR(StartSampler());
    } else if (sampler_) {
      RETURN_IF_ERROR(SampleMore());
    } else if (!candidates_.is_whole() &&
               (unknown_ == 0 || looked_at_ - partition_ < kRowsPerPartition)) {
      RETURN_IF_ERROR(Extend());
      LookAtCache();
    } else if (unknown_ > 0) {
      RETURN_IF_ERROR(StartPartition());
    } else {
      std::ranges::sort(failures_);
      Emit(failures_);
      return false;
    }
    return true;
  }

  void LookAtCache() {
    is_given_.resize(candidates_.size());
    const std::uint32_t end = node_.gap ? EndOfWholeVideos() : candidates_.size();
    for (; looked_at_ < end; ++looked_at_) {
      if (verdicts_[looked_at_] == Verdict::kHit) hits_.push_back(looked_at_);
      unknown_ += verdicts_[looked_at_] == Verdict::kUnknown;
    }
    if (unknown_ == 0) partition_ = looked_at_;
    // Runs that the cache has whole come first, so that a query asked again makes no call.
    if (!node_.gap) return;
    const std::vector<Run> whole = KnownRuns({hits_.begin(), hits_.end()});
    Rows rows;
    for (const Run& run : whole) Take(run, rows);
    Emit(rows);
    std::ranges::copy_if(std::exchange(hits_, {}), std::back_inserter(cut_hits_),
                         [&](std::uint32_t hit) { return !is_given_[hit]; });
  }

  absl::Status StartPartition() {
    candidates_.DisableScaling();
    if (!cut_hits_.empty()) {
      hits_ = std::exchange(cut_hits_, {});
      return absl::OkStatus();
    }
    misses_ = 0;
    return StartSampler();
  }

  // The next test may meet the LIMIT, so a proxy's calls wait until as much was spent in vain. That
  // at most doubles the cost.
  absl::Status StartSampler() {
    sampler_.reset();
    const auto rows = std::span(verdicts_).subspan(partition_, looked_at_ - partition_);
    const std::size_t unknown = std::ranges::count(rows, Verdict::kUnknown);
    ASSIGN_OR_RETURN(population_,
                     candidates_.PopulationOf(partition_, looked_at_, {unknown, misses_}));
    ASSIGN_OR_RETURN(RowNumbers keyframes, candidates_.KeyframesOf(partition_, looked_at_));
    RateProxies(population_, partition_);
    sampler_.emplace(population_, std::move(keyframes), node_.accuracy.seed.value_or(0));
    InformSampler(RowRange(partition_, looked_at_));
    // Activity is seen at keyframes too, so it does not take the place of the sweep.
    has_proxy_ = std::ranges::any_of(population_.proxies, [](const ProxyScore& proxy) {
      return proxy.trusted && proxy.name != kActivityProxy;
    });
    samples_left_ = unknown / (has_proxy_ ? kRowsPerProxySample : kRowsPerSample) + rows_per_round_;
    sweep_ = partition_;
    return absl::OkStatus();
  }

  absl::Status SampleMore() {
    const std::size_t count =
        std::clamp(samples_ / 8, rows_per_round_, std::max(rows_per_round_, kBatchRows));
    // Single rows come cheapest beside the last that passed.
    Rows rows = beside_ ? NextUnknown(*beside_, count, true) : Rows();
    const bool sweeps = !has_proxy_ && ++rounds_ % kRoundsPerSweep == 0;
    if (rows.empty() && !sweeps && samples_left_ > 0 && !context_.IsBudgetSpent()) {
      rows = sampler_->Propose(count);
      for (std::uint32_t& row : rows) row += partition_;
      samples_left_ -= std::min(samples_left_, rows.size());
    }
    if (rows.empty()) rows = NextUnknown(sweep_, count, false);
    if (!rows.empty() && context_.IsBudgetSpent()) context_.budget->Skip({});
    if (rows.empty() || context_.IsBudgetSpent()) {
      sampler_.reset();
      partition_ = looked_at_;
      unknown_ = 0;
      return absl::OkStatus();
    }

    std::ranges::sort(rows);
    std::erase_if(rows, [&](std::uint32_t row) {
      if (verdicts_[row] != Verdict::kUnknown) sampler_->Know(row - partition_, IsHit(row));
      return verdicts_[row] != Verdict::kUnknown;
    });
    RETURN_IF_ERROR(Test(rows));
    InformSampler(rows);
    samples_ += rows.size();
    beside_.reset();
    for (const std::uint32_t row : rows) {
      Note(row);
      if (verdicts_[row] == Verdict::kMiss) ++misses_;
    }
    if (!node_.gap && !hits_.empty()) beside_ = hits_.back();
    if (failures_.size() > kMostFailuresPutOff) Emit(std::span(failures_).first(1));
    return absl::OkStatus();
  }

  // Returns the next unknown rows from `from` on, and moves `from` past them.
  Rows NextUnknown(std::uint32_t& from, std::size_t count, bool only_next_to_hits) const {
    Rows rows;
    for (; from < looked_at_ && rows.size() < count; ++from) {
      if (verdicts_[from] == Verdict::kUnknown) rows.push_back(from);
      if (only_next_to_hits && verdicts_[from] == Verdict::kMiss) break;
    }
    return rows;
  }

  absl::Status EmitHits() {
    if (!node_.gap) {
      Emit(Rows(hits_.begin(), hits_.end()));
      hits_.clear();
      return absl::OkStatus();
    }
    // Runs are grown one at a time, since the LIMIT may be met before the next.
    const std::uint32_t hit = hits_.front();
    hits_.pop_front();
    if (is_given_[hit]) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::vector<Run> runs, Grow({hit}));
    Rows rows;
    Take(runs[0], rows);
    // Growing the run may have tested rows of the runs beside it.
    const auto is_new = [&](std::uint32_t row) {
      return verdicts_[row] != Verdict::kUnknown && !is_given_[row];
    };
    const auto [begin, end] = candidates_.VideoAround(hit);
    Run around = runs[0];
    while (around.begin > begin && is_new(around.begin - 1)) --around.begin;
    while (around.end < end && is_new(around.end)) ++around.end;
    const Rows seen = RowRange(around.begin, around.end);
    InformSampler(seen);
    for (const std::uint32_t row : seen) {
      if (!is_given_[row]) Note(row);
    }
    Emit(rows);
    return absl::OkStatus();
  }

  void Note(std::uint32_t row) {
    if (verdicts_[row] == Verdict::kHit) hits_.push_back(row);
    if (verdicts_[row] == Verdict::kFailed) failures_.push_back(row);
  }

  void Take(const Run& run, Rows& rows) {
    for (std::uint32_t row = run.begin; row < run.end; ++row) {
      if (IsHit(row) && !is_given_[row]) rows.push_back(row);
      is_given_[row] = true;
    }
  }

  void InformSampler(const Rows& rows) {
    for (const std::uint32_t row : rows) {
      if (sampler_ && verdicts_[row] != Verdict::kUnknown)
        sampler_->Know(row - partition_, verdicts_[row] == Verdict::kHit);
    }
  }

  // The current partition is the rows from `partition_` up to `looked_at_`.
  std::uint32_t partition_ = 0;
  std::uint32_t looked_at_ = 0;
  std::size_t unknown_ = 0;  // The partition's rows that the cache did not settle.
  Population population_;
  std::optional<LimitSampler> sampler_;
  bool has_proxy_ = false;
  std::size_t rounds_ = 0;
  std::size_t samples_ = 0;
  std::size_t samples_left_ = 0;
  double misses_ = 0;  // The partition's rows that were sampled in vain.
  std::uint32_t sweep_ = 0;
  std::optional<std::uint32_t> beside_;

  std::deque<std::uint32_t> hits_;
  std::deque<std::uint32_t> cut_hits_;  // Cached hits whose runs are only partly cached.
  Rows failures_;
  std::vector<bool> is_given_;
};

const bool kLimitSearch = Search::Register<LimitSearch>(node::Search::Kind::kLimit);

}  // namespace
}  // namespace viva
