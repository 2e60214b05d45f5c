#include "optimizer/hint_validation.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "exec/shared_pass.h"

namespace viva {
namespace {

// A subscription plans anew for each micro-batch. Where a pass over the cache takes this long, the
// subscription waits this many times as long before it makes another.
constexpr double kSlowCachePassSeconds = 0.05;
constexpr double kCachePassPause = 20;

// A full trial would take most of what a hint saves on a small table.
std::int64_t TrialRows(const HintFindings& known) {
  const std::int64_t open = std::ssize(known.open);
  return std::min(open, std::clamp(open / 8, kHintTrialRows / 2, kHintTrialRows));
}

HintValidator::Verdict VerdictOn(const HintFindings& findings) {
  using enum HintValidator::Verdict;
  if (findings.forward.count > 0) return kContradicted;
  return findings.backward.count > 0 ? kHoldsForward : kHolds;
}

}  // namespace

HintValidator::HintValidator(StatisticsStore& statistics, const Table& table, const HintEntry& hint,
                             BoundHint rule, const BindContext& bind_context)
    : table_(table),
      hint_(hint),
      rule_(std::move(rule)),
      bind_context_(bind_context),
      statistics_(statistics),
      key_(absl::StrCat(table.id, " ", hint.kind, " ", hint.seconds, " ", rule_.premise->id,
                        rule_.target->id)) {
  for (const Video& video : table.videos) frames_ += static_cast<double>(video.segment.frames);
}

HintValidator::Verdict HintValidator::verdict() const {
  const double kept = statistics_.Get("hint verdict " + key_).sum;
  return static_cast<Verdict>(std::min(kept, static_cast<double>(Verdict::kContradicted)));
}

absl::StatusOr<HintValidator::Trial> HintValidator::Validate(bool may_try, bool is_micro_batch,
                                                             QueryContext& query) {
  const double now = absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch());
  const std::string next_pass = "hint pass " + key_;
  const bool is_trial_due = IsTrialDue();
  if (is_micro_batch && !is_trial_due && now < statistics_.Get(next_pass).sum) return Trial::kDone;

  // With a context of its own, the rows that it reads do not count as those of the answer.
  QueryContext context = query.Detached();
  const HintJudge judge(table_, hint_, rule_, bind_context_);
  const Stopwatch watch;
  ASSIGN_OR_RETURN(const HintFindings known, judge.FromCache(context));
  if (watch.seconds() > kSlowCachePassSeconds)
    statistics_.Set(next_pass, {1, now + kCachePassPause * watch.seconds()});
  Keep(std::max(verdict(), VerdictOn(known)));
  if (verdict() == Verdict::kContradicted || !is_trial_due) return Trial::kDone;

  if (!known.open.empty()) {
    if (!may_try) return Trial::kDue;
    context.ResetMetrics();
    const absl::StatusOr<HintFindings> drawn =
        judge.Try(SpreadSample(known.open, TrialRows(known)), context);
    Stats work = context.metrics->stats();
    work.cached.clear();
    query.metrics->Count([&](Stats& stats) { AddStats(work, stats); });
    if (drawn.status().code() == kStopped) return drawn.status();
    if (!drawn.ok() || std::ssize(drawn->open) == drawn->rows) return Trial::kFailed;
    Keep(std::max(verdict(), VerdictOn(*drawn)));
  }
  statistics_.Set("hint trial " + key_, {1, frames_});
  return Trial::kDone;
}

void HintValidator::Record(const HintFindings& known, const HintFindings& drawn) {
  Keep(std::max(VerdictOn(known), VerdictOn(drawn)));
  if (drawn.rows >= TrialRows(known)) statistics_.Set("hint trial " + key_, {1, frames_});
}

void HintValidator::Keep(Verdict found) {
  if (found != verdict()) statistics_.Set("hint verdict " + key_, {1, static_cast<double>(found)});
}

// A trial speaks for the footage that it was drawn from, so it is repeated as the table doubles.
bool HintValidator::IsTrialDue() const {
  return frames_ >= 2 * statistics_.Get("hint trial " + key_).sum;
}

}  // namespace viva
