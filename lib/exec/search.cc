#include "exec/search.h"

#include <algorithm>

#include "exec/allowance.h"
#include "exec/video_clock.h"
#include "plan/columns.h"
#include "plan/steps.h"

namespace viva {
namespace {

// NULL where the row fails or, with `from_cache`, takes a call.
step::Evaluate Question(const Search::Parts& parts, bool from_cache) {
  Terms conjuncts = Conjuncts(parts.evaluate.filter);
  if (const auto goal = parts.search.goal) conjuncts.push_back(parts.evaluate.outputs[*goal]);
  const TermPtr passes = IsTrue(Conjunction(std::move(conjuncts)));
  return Standalone({.outputs = {from_cache ? IfKnown(passes) : Forgiving(passes)},
                     .probes = parts.evaluate.probes},
                    kFrameSlot);
}

}  // namespace

Search::Search(const Parts& parts)
    : step_(parts.search),
      context_(parts.context),
      survey_(parts.scan, parts.evaluate, parts.table, parts.context),
      rows_a_round_(RowsARound(AllCallsIn(parts.evaluate), parts.context)),
      table_(parts.table),
      quiet_(parts.context.Quiet()),
      // Probes make calls, which count.
      known_(Question(parts, true), *table_, parts.evaluate.probes.empty() ? quiet_ : context_),
      test_(Question(parts, false), *table_, context_) {}

NextBatch Search::Next() {
  if (found_.empty() && !is_over_) {
    ASSIGN_OR_RETURN(const bool has_more, Advance());
    is_over_ = !has_more;
    for (const std::string& hint : quiet_.tally->hints()) context_.tally->Rely({hint});
  }
  if (found_.empty()) return is_over_ ? NextBatch(std::nullopt) : Batch();
  Batch batch = FrameRows::BatchOf(std::move(found_.front()));
  found_.pop_front();
  return batch;
}

absl::Status Search::Extend() {
  ASSIGN_OR_RETURN(const std::optional<std::uint32_t> first, survey_.Extend());
  if (!first) return absl::OkStatus();
  const std::vector<std::int64_t>& frames = survey_.frames();
  ASSIGN_OR_RETURN(const Column known, known_.Ask({frames.begin() + *first, frames.end()}));
  for (std::size_t i = 0; i < known.size(); ++i) {
    verdicts_.push_back(known.IsNull(i)   ? Verdict::kUnknown
                        : known.IsTrue(i) ? Verdict::kHit
                                          : Verdict::kMiss);
    context_.monitor.progress.done += !known.IsNull(i);
  }
  for (std::uint32_t row = *first; step_.gap && row < survey_.size();) {
    ASSIGN_OR_RETURN(const VideoClock clock, VideoClock::Of(*table_, frames[row]));
    for (const auto [begin, end] = survey_.VideoAround(row); row < end; ++row) {
      starts_.push_back(clock.Time(row - begin));
      ends_.push_back(clock.Time(row - begin + 1));
    }
  }
  return absl::OkStatus();
}

std::uint32_t Search::EndOfWholeVideos() const {
  return survey_.is_whole() || survey_.size() == 0 ? survey_.size()
                                                   : survey_.VideoAround(survey_.size() - 1).first;
}

absl::Status Search::Test(Rows rows) {
  std::erase_if(rows, [&](std::uint32_t row) { return verdicts_[row] != Verdict::kUnknown; });
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  ASSIGN_OR_RETURN(const Column passes, test_.Ask(survey_.FramesOf(rows)));
  const Verdict unanswered = IsSpent() ? Verdict::kUnknown : Verdict::kFailed;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    verdicts_[rows[i]] = passes.IsNull(i)   ? unanswered
                         : passes.IsTrue(i) ? Verdict::kHit
                                            : Verdict::kMiss;
    if (verdicts_[rows[i]] == Verdict::kUnknown) context_.allowance->Skip({});
  }
  tested_ += rows.size();
  context_.monitor.progress.done += std::ssize(rows);
  return absl::OkStatus();
}

bool Search::IsSpent() const { return context_.allowance && context_.allowance->IsSpent(); }

void Search::Stretch(Run& run, bool forward, std::size_t reach, Rows& wanted) const {
  const auto [begin, end] = survey_.VideoAround(run.begin);
  const double gap = step_.gap.value_or(0) + kTimeSlack;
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
    for (const bool forward : {false, true}) Stretch(run, forward, 1, wanted);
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
          std::max<std::size_t>({1, rows_a_round_ / 2 / runs.size(), (run.end - run.begin) / 16});
      for (const bool forward : {false, true}) Stretch(run, forward, reach, wanted);
      while (!grown.empty() && run.begin < grown.back().end) {
        run.begin = std::min(run.begin, grown.back().begin);
        grown.pop_back();
      }
      grown.push_back(run);
    }
    runs = std::move(grown);
    if (!wanted.empty() && IsSpent()) context_.allowance->Skip({});
    if (wanted.empty() || IsSpent()) return runs;
    RETURN_IF_ERROR(Test(std::move(wanted)));
  }
}

void Search::Give(std::span<const std::uint32_t> rows) {
  for (std::size_t begin = 0; begin < rows.size(); begin += kBatchRows) {
    found_.push_back(
        survey_.FramesOf(rows.subspan(begin, std::min(kBatchRows, rows.size() - begin))));
  }
}

void Search::RateClues(const Population& population, std::uint32_t begin) const {
  if (!context_.is_explained) return;
  Rows known;
  std::vector<double> outcomes;
  for (std::uint32_t row = 0; row < population.size; ++row) {
    if (verdicts_[begin + row] == Verdict::kUnknown) continue;
    known.push_back(row);
    outcomes.push_back(IsHit(begin + row));
  }
  survey_.RateClues(population, known, outcomes);
}

}  // namespace viva
