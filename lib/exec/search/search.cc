#include "exec/search/search.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "exec/budget.h"
#include "exec/operators/video_clock.h"
#include "plan/columns.h"
#include "plan/nodes.h"

namespace viva {
namespace {

ExprPtr PassesTest(const ScanParts& parts) {
  ExprList conjuncts = Conjuncts(parts.evaluate.filter);
  if (const auto goal = parts.scan.search->goal) conjuncts.push_back(parts.evaluate.outputs[*goal]);
  return IsTrue(Conjunction(std::move(conjuncts)));
}

// The subplan that tests a row. It is NULL where the row fails or, with `from_cache`, takes a call.
node::Evaluate TestSubplan(const ScanParts& parts, bool from_cache) {
  const ExprPtr passes = PassesTest(parts);
  return Standalone({.outputs = {from_cache ? IfKnown(passes) : NullOnError(passes)},
                     .temporal_ops = parts.evaluate.temporal_ops},
                    kFrameSlot);
}

}  // namespace

Search::SamplerTable& Search::Samplers() {
  static SamplerTable samplers;
  return samplers;
}

Search::Search(const ScanParts& parts)
    : node_(*parts.scan.search),
      context_(parts.context),
      candidates_(parts),
      rows_per_round_(RowsPerRound(AllCallsIn(parts.evaluate), parts.context)),
      table_(parts.table),
      sharing_(parts, AllCallsIn(TestSubplan(parts, false))),
      hit_windows_(parts),
      unmetered_(parts.context.Unmetered()),
      // Temporal operators make calls even here, and those must be counted.
      known_(TestSubplan(parts, true), *table_,
             parts.evaluate.temporal_ops.empty() ? unmetered_ : context_),
      test_(TestSubplan(parts, false), *table_, context_),
      test_with_errors_(
          Standalone({.outputs = {PassesTest(parts)}, .temporal_ops = parts.evaluate.temporal_ops},
                     kFrameSlot)) {}

NextBatch Search::Next() {
  if (found_.empty() && !is_over_) {
    ASSIGN_OR_RETURN(const bool has_more, Advance());
    is_over_ = !has_more;
    context_.metrics->RelyOn(unmetered_.metrics->guarantee().hints);
  }
  if (found_.empty()) return is_over_ ? NextBatch(std::nullopt) : Batch();
  Batch batch = FrameRows::BatchOf(std::move(found_.front()));
  found_.pop_front();
  return batch;
}

absl::Status Search::Extend() {
  ASSIGN_OR_RETURN(const std::optional<std::uint32_t> first, candidates_.Extend());
  if (!first) return absl::OkStatus();
  const std::vector<std::int64_t>& frames = candidates_.frames();
  ASSIGN_OR_RETURN(const Column known, known_.Run({frames.begin() + *first, frames.end()}));
  for (std::size_t i = 0; i < known.size(); ++i) {
    verdicts_.push_back(known.IsNull(i)   ? Verdict::kUnknown
                        : known.IsTrue(i) ? Verdict::kHit
                                          : Verdict::kMiss);
    context_.monitor().progress.done += !known.IsNull(i);
  }
  for (std::uint32_t row = *first; node_.gap && row < candidates_.size();) {
    ASSIGN_OR_RETURN(const VideoClock clock, VideoClock::Of(*table_, frames[row]));
    for (const auto [begin, end] = candidates_.VideoAround(row); row < end; ++row) {
      starts_.push_back(clock.Time(row - begin));
      ends_.push_back(clock.Time(row - begin + 1));
    }
  }
  return absl::OkStatus();
}

std::uint32_t Search::EndOfWholeVideos() const {
  return candidates_.is_whole() || candidates_.size() == 0
             ? candidates_.size()
             : candidates_.VideoAround(candidates_.size() - 1).first;
}

absl::Status Search::Test(Rows rows) {
  std::erase_if(rows, [&](std::uint32_t row) { return verdicts_[row] != Verdict::kUnknown; });
  SortDistinct(rows);
  if (node_.kind == node::Search::Kind::kCertified) RETURN_IF_ERROR(ShareGops(rows));
  ASSIGN_OR_RETURN(const Column passes, test_.Run(candidates_.FramesOf(rows)));
  const Verdict unanswered = context_.IsBudgetSpent() ? Verdict::kUnknown : Verdict::kFailed;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    verdicts_[rows[i]] = passes.IsNull(i)   ? unanswered
                         : passes.IsTrue(i) ? Verdict::kHit
                                            : Verdict::kMiss;
    if (verdicts_[rows[i]] == Verdict::kUnknown) context_.budget->Skip({});
  }
  context_.monitor().progress.done += std::ssize(rows);
  return hit_windows_.Show(candidates_.frames(), verdicts_);
}

absl::Status Search::ShareGops(Rows& rows) {
  if (rows.empty() || !candidates_.is_whole()) return absl::OkStatus();
  if (!sharing_.has_begun()) {
    std::vector<bool> is_open;
    for (const Verdict verdict : verdicts_) is_open.push_back(verdict == Verdict::kUnknown);
    RETURN_IF_ERROR(sharing_.Begin(candidates_.frames(), std::move(is_open)));
  }
  for (const std::uint32_t row : Rows(rows)) {
    const bool follows_hit = row > 0 && IsHit(row - 1);
    const bool precedes_hit = row + 1 < verdicts_.size() && IsHit(row + 1);
    draws_ += !follows_hit && !precedes_hit;
    // RECALL alone confirms every row of a run, so the rows further along it are likely to be next.
    if (follows_hit && !node_.accuracy.precision) sharing_.AddRowsAlong(row, 1, rows);
    if (precedes_hit && !node_.accuracy.precision) sharing_.AddRowsAlong(row, -1, rows);
  }
  rows = sharing_.Widen(std::move(rows), [&] { return GopSharing::Outlook{DrawsLeft()}; });
  rows_per_round_ = std::max(rows_per_round_, sharing_.RowsPerRound());
  return absl::OkStatus();
}

double Search::DrawsLeft() const {
  const std::optional<double> recall = node_.accuracy.recall;
  const double audit = node_.accuracy.precision ? 40 / (1 - *node_.accuracy.precision) : 0;
  const auto left_of = [&](double needed) {
    return draws_ < 2 * needed ? std::max(needed - draws_, needed / 4) : HUGE_VAL;
  };
  if (node_.min_duration > 0 && recall == 1.0 && audit > 0) {
    double seconds = 0;
    for (std::uint32_t row = 0; row < verdicts_.size(); ++row) seconds += Seconds(row, row);
    return left_of(seconds / node_.min_duration + audit);
  }
  constexpr double kFewestHitsPerRun = 4;
  // A run is taken to last from one known hit to the next, unless a known miss lies between them.
  double hits = 0;
  double runs = 0;
  double in_runs = 0;
  double lone_hits = 0;
  double hits_in_run = 0;
  std::optional<std::uint32_t> last_hit;
  for (std::uint32_t row = 0; row < verdicts_.size(); ++row) {
    if (verdicts_[row] == Verdict::kMiss) {
      lone_hits += std::exchange(hits_in_run, 0) == 1;
      last_hit.reset();
    }
    if (!IsHit(row)) continue;
    ++hits;
    ++hits_in_run;
    runs += !last_hit;
    in_runs += last_hit ? row - *last_hit : 1;
    last_hit = row;
  }
  if (runs == 0 || hits < kFewestHitsPerRun * runs) return HUGE_VAL;
  const auto rows = static_cast<double>(verdicts_.size());
  // Only chance finds a lone hit, so if more of those are left than may be missed, there is no end.
  const double may_miss = recall ? in_runs * (1 / *recall - 1) : HUGE_VAL;
  if (lone_hits > 2 && lone_hits / draws_ * rows > may_miss) return HUGE_VAL;
  // Finding the runs takes a few draws in each run's length. docs/sampling.md has the other terms.
  return left_of(4 * rows * runs / in_runs + 3.5 * rows / may_miss + audit);
}

void Search::ExtendRun(Run& run, bool forward, std::size_t reach, Rows& wanted) const {
  const auto [begin, end] = candidates_.VideoAround(run.begin);
  const double gap = node_.gap.value_or(0) + kTimeSlack;
  if (verdicts_[forward ? run.end - 1 : run.begin] == Verdict::kFailed) return;
  std::size_t unknown = 0;
  for (std::int64_t row = forward ? run.end : std::int64_t{run.begin} - 1;
       row >= begin && row < end && unknown < reach; row += forward ? 1 : -1) {
    // Past an unknown row, the run may turn out to reach any of the next.
    const double apart =
        forward ? starts_[row] - ends_[run.end - 1] : starts_[run.begin] - ends_[row];
    if (unknown == 0 && apart > gap) return;
    if (verdicts_[row] == Verdict::kUnknown) {
      wanted.push_back(row);
      ++unknown;
    } else if (unknown > 0) {
      return;
    } else if (IsHit(row)) {
      forward ? run.end = row + 1 : run.begin = row;
    }
  }
}

std::vector<Search::Run> Search::KnownRuns(const Rows& hits) const {
  std::vector<Run> whole;
  Run run;
  for (const std::uint32_t hit : hits) {
    if (hit < run.end) continue;
    run = {hit, hit + 1};
    Rows wanted;
    for (const bool forward : {false, true}) ExtendRun(run, forward, 1, wanted);
    if (wanted.empty()) whole.push_back(run);
  }
  return whole;
}

absl::StatusOr<std::vector<Search::Run>> Search::Grow(const Rows& hits) {
  std::vector<Run> runs;
  for (const std::uint32_t hit : hits) runs.push_back({hit, hit + 1});
  while (true) {
    std::vector<Run> grown;
    Rows wanted;
    for (Run run : runs) {
      if (!grown.empty() && run.end <= grown.back().end) continue;
      // Each round decodes from a keyframe again, so rounds grow with the run.
      const std::size_t reach =
          std::max<std::size_t>({1, rows_per_round_ / 2 / runs.size(), (run.end - run.begin) / 16});
      for (const bool forward : {false, true}) ExtendRun(run, forward, reach, wanted);
      while (!grown.empty() && run.begin < grown.back().end) {
        run.begin = std::min(run.begin, grown.back().begin);
        grown.pop_back();
      }
      grown.push_back(run);
    }
    runs = std::move(grown);
    if (!wanted.empty() && context_.IsBudgetSpent()) context_.budget->Skip({});
    if (wanted.empty() || context_.IsBudgetSpent()) return runs;
    RETURN_IF_ERROR(Test(std::move(wanted)));
  }
}

absl::StatusOr<Rows> Search::OpenRows() {
  SubplanRunner filter({.outputs = {candidates_.CheapFilter()}}, *table_, unmetered_);
  ASSIGN_OR_RETURN(const Column passes, filter.Run(candidates_.frames()));
  return RowsWhere(passes.Truths());
}

absl::Status Search::ErrorOf(std::uint32_t row) {
  SubplanRunner test(test_with_errors_, *table_, context_);
  RETURN_IF_ERROR(test.Run(candidates_.FramesOf({&row, 1})).status());
  return FunctionError("a function failed on a frame, though not when it was tried again");
}

void Search::Emit(std::span<const std::uint32_t> rows) {
  hit_windows_.NoteGiven(rows);
  for (std::size_t begin = 0; begin < rows.size(); begin += kBatchRows) {
    found_.push_back(
        candidates_.FramesOf(rows.subspan(begin, std::min(kBatchRows, rows.size() - begin))));
  }
}

void Search::RateProxies(const Population& population, std::uint32_t begin) const {
  if (context_.proxy_rating == ProxyRating::kNone) return;
  Rows known;
  std::vector<double> outcomes;
  for (std::uint32_t row = 0; row < population.size; ++row) {
    if (verdicts_[begin + row] == Verdict::kUnknown) continue;
    known.push_back(row);
    outcomes.push_back(IsHit(begin + row));
  }
  candidates_.RateProxies(population, known, outcomes);
}

}  // namespace viva
