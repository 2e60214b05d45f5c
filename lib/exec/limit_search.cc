#include <algorithm>
#include <optional>

#include "exec/allowance.h"
#include "exec/search.h"
#include "stats/prospector.h"

namespace viva {
namespace {

// It spreads out over about so many rows at a time, which bounds what it surveys before a first
// call.
constexpr std::uint32_t kRowsAField = 1 << 20;
constexpr std::uint32_t kRowsAProbeByProxy = 4;
// Before that, some rounds take them in order all the same, as keyframes may miss what is brief or
// periodic.
constexpr std::size_t kRoundsASweep = 4;
// A row that fails may be one that the query can do without, but so many are no accident.
constexpr std::size_t kMostFailuresPutOff = 16;

// Gives what the cache has, and then whatever a prospector finds, until the LIMIT is met.
class LimitSearch final : public Search {
 public:
  using Search::Search;

 private:
  absl::StatusOr<bool> Advance() override {
    if (!hits_.empty()) {
      RETURN_IF_ERROR(GiveHits());
    } else if (prospector_) {
      RETURN_IF_ERROR(Prospect());
    } else if (!survey_.is_whole() && (unknown_ == 0 || looked_at_ - field_ < kRowsAField)) {
      RETURN_IF_ERROR(Extend());
      LookAtCache();
    } else if (unknown_ > 0) {
      RETURN_IF_ERROR(OpenField());
    } else {
      std::ranges::sort(failures_);
      Give(failures_);
      return false;
    }
    return true;
  }

  void LookAtCache() {
    is_given_.resize(survey_.size());
    const std::uint32_t end = step_.gap ? EndOfWholeVideos() : survey_.size();
    for (; looked_at_ < end; ++looked_at_) {
      if (verdicts_[looked_at_] == Verdict::kHit) hits_.push_back(looked_at_);
      unknown_ += verdicts_[looked_at_] == Verdict::kUnknown;
    }
    if (unknown_ == 0) field_ = looked_at_;
    // Runs that the cache has whole come first, so that a query asked again makes no call.
    if (!step_.gap) return;
    const std::vector<Run> whole = KnownRuns({hits_.begin(), hits_.end()});
    Rows rows;
    for (const Run& run : whole) Take(run, rows);
    Give(rows);
    std::ranges::copy_if(std::exchange(hits_, {}), std::back_inserter(cut_hits_),
                         [&](std::uint32_t hit) { return !is_given_[hit]; });
  }

  absl::Status OpenField() {
    survey_.ForgoScaling();
    if (!cut_hits_.empty()) {
      hits_ = std::exchange(cut_hits_, {});
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(population_, survey_.PopulationOf(field_, looked_at_));
    ASSIGN_OR_RETURN(RowNumbers keyframes, survey_.KeyframesOf(field_, looked_at_));
    RateClues(population_, field_);
    prospector_.emplace(population_, std::move(keyframes), step_.accuracy.seed.value_or(0));
    Tell(RowRange(field_, looked_at_));
    has_proxy_ = std::ranges::any_of(population_.clues, &Clue::trusted);
    probes_left_ = unknown_ / (has_proxy_ ? kRowsAProbeByProxy : kRowsAProbe) + rows_a_round_;
    sweep_ = field_;
    return absl::OkStatus();
  }

  absl::Status Prospect() {
    const std::size_t count =
        std::clamp(probes_ / 8, rows_a_round_, std::max(rows_a_round_, kBatchRows));
    // Single rows come cheapest beside the last that passed.
    Rows rows = beside_ ? NextUnknown(*beside_, count, true) : Rows();
    const bool sweeps = !has_proxy_ && ++rounds_ % kRoundsASweep == 0;
    if (rows.empty() && !sweeps && probes_left_ > 0 && !IsSpent()) {
      rows = prospector_->Propose(count);
      for (std::uint32_t& row : rows) row += field_;
      probes_left_ -= std::min(probes_left_, rows.size());
    }
    if (rows.empty()) rows = NextUnknown(sweep_, count, false);
    if (!rows.empty() && IsSpent()) context_.allowance->Skip({});
    if (rows.empty() || IsSpent()) {
      prospector_.reset();
      field_ = looked_at_;
      unknown_ = 0;
      return absl::OkStatus();
    }

    std::ranges::sort(rows);
    std::erase_if(rows, [&](std::uint32_t row) {
      if (verdicts_[row] != Verdict::kUnknown) prospector_->Know(row - field_, IsHit(row));
      return verdicts_[row] != Verdict::kUnknown;
    });
    RETURN_IF_ERROR(Test(rows));
    Tell(rows);
    probes_ += rows.size();
    beside_.reset();
    for (const std::uint32_t row : rows) Note(row);
    if (!step_.gap && !hits_.empty()) beside_ = hits_.back();
    if (failures_.size() > kMostFailuresPutOff) Give(std::span(failures_).first(1));
    return absl::OkStatus();
  }

  // It moves `from` past them.
  Rows NextUnknown(std::uint32_t& from, std::size_t count, bool only_next_to_hits) const {
    Rows rows;
    for (; from < looked_at_ && rows.size() < count; ++from) {
      if (verdicts_[from] == Verdict::kUnknown) rows.push_back(from);
      if (only_next_to_hits && verdicts_[from] == Verdict::kMiss) break;
    }
    return rows;
  }

  absl::Status GiveHits() {
    if (!step_.gap) {
      Give(Rows(hits_.begin(), hits_.end()));
      hits_.clear();
      return absl::OkStatus();
    }
    // One at a time, since the next may not be asked for.
    const std::uint32_t hit = hits_.front();
    hits_.pop_front();
    if (is_given_[hit]) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::vector<Run> runs, Grow({hit}));
    Rows rows;
    Take(runs[0], rows);
    // Growing it may have reached into the next runs.
    const auto is_new = [&](std::uint32_t row) {
      return verdicts_[row] != Verdict::kUnknown && !is_given_[row];
    };
    const auto [begin, end] = survey_.VideoAround(hit);
    Run around = runs[0];
    while (around.begin > begin && is_new(around.begin - 1)) --around.begin;
    while (around.end < end && is_new(around.end)) ++around.end;
    const Rows seen = RowRange(around.begin, around.end);
    Tell(seen);
    for (const std::uint32_t row : seen) {
      if (!is_given_[row]) Note(row);
    }
    Give(rows);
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

  void Tell(const Rows& rows) {
    for (const std::uint32_t row : rows) {
      if (prospector_ && verdicts_[row] != Verdict::kUnknown)
        prospector_->Know(row - field_, verdicts_[row] == Verdict::kHit);
    }
  }

  // The field is the rows from `field_` up to `looked_at_`.
  std::uint32_t field_ = 0;
  std::uint32_t looked_at_ = 0;
  std::size_t unknown_ = 0;  // In the field, when it was surveyed.
  Population population_;
  std::optional<Prospector> prospector_;
  bool has_proxy_ = false;
  std::size_t rounds_ = 0;
  std::size_t probes_ = 0;
  std::size_t probes_left_ = 0;
  std::uint32_t sweep_ = 0;
  std::optional<std::uint32_t> beside_;

  std::deque<std::uint32_t> hits_;
  std::deque<std::uint32_t> cut_hits_;  // Cached, but not their whole runs.
  Rows failures_;
  std::vector<bool> is_given_;
};

}  // namespace

OperatorPtr MakeLimitSearch(const Search::Parts& parts) {
  return std::make_unique<LimitSearch>(parts);
}

}  // namespace viva
