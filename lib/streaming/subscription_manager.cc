#include "streaming/subscription_manager.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/time/clock.h"
#include "plan/planner.h"

namespace viva {
namespace {

// The most seconds of video in one round of catching up.
constexpr double kLongestMicroBatch = 120;
// Members go together while their backlogs differ by no more seconds of video.
constexpr double kNearSeconds = 10;
// A member that has not asked for so long is left out of passes.
constexpr double kIdleSeconds = 30;

double RowsIn(const FrameSpan& span, const Table& table) {
  const auto frames = static_cast<double>(span.end - span.begin);
  return table.fps ? std::min(frames, SecondsIn(span) * *table.fps) : frames;
}

// A first call is slow, so the average can fall at once.
double Blend(double seconds_a_row, double seconds, double rows) {
  const double now = seconds / std::max(1.0, rows);
  return seconds_a_row == 0 ? now : std::min((seconds_a_row + now) / 2, 1.25 * now);
}

std::shared_ptr<const Catalog> WithShedRanges(std::shared_ptr<const Catalog> catalog,
                                              const std::string& table,
                                              const SubscriptionManager::ShedRanges& shed_ranges) {
  if (shed_ranges.empty()) return catalog;
  auto copy = std::make_shared<Catalog>(*catalog);
  for (Video& video : FindNamed(copy->tables, table)->videos.Edit()) {
    if (const auto own = shed_ranges.find(video.arrival); own != shed_ranges.end())
      video.shed_ranges = own->second;
  }
  return copy;
}

}  // namespace

// One shared pass, which advances the leader and the members near it to the same watermark.
class SubscriptionManager::Pass {
 public:
  Pass(Member& leader, std::shared_ptr<const Catalog> catalog, const Table& table)
      : leader_(leader),
        catalog_(std::move(catalog)),
        table_(table),
        end_(Cursor::AtEndOf(table)),
        target_(leader.query.kind() == StandingQuery::Kind::kLatest
                    ? end_
                    : leader.ready.watermark.Advanced(table, kLongestMicroBatch)) {}

  // Gather, Claim and Release require the manager's mutex. Gather returns false if a member that
  // would take part is busy.
  bool Gather(const std::list<Member*>& all) {
    const double backlog = BacklogOf(leader_);
    for (Member* member : all) {
      const bool goes_along =
          member == &leader_ ||
          (leader_.query.is_shareable() && member->query.is_shareable() &&
           member->query.table() == table_.name &&
           member->max_delay.has_value() == leader_.max_delay.has_value() && member->since_asked &&
           member->since_asked->seconds() < kIdleSeconds &&
           std::abs(BacklogOf(*member) - backlog) <= kNearSeconds &&
           target_.Until(member->ready.watermark, table_).empty());
      if (!goes_along) continue;
      if (member->is_claimed) return false;
      if (std::vector<FrameSpan> spans = member->ready.watermark.Until(target_, table_);
          !spans.empty())
        participants_.push_back({member, std::move(spans)});
    }
    return true;
  }

  void Claim() {
    std::map<const Video*, FrameSpan> widest;
    for (const auto& [member, spans] : participants_) {
      member->is_claimed = true;
      seconds_a_row_ = std::max(seconds_a_row_, member->seconds_a_row);
      max_delay_ = std::min(max_delay_, member->max_delay.value_or(max_delay_));
      for (const FrameSpan& span : spans) {
        FrameSpan& known = widest.try_emplace(span.video, span).first->second;
        known.begin = std::min(known.begin, span.begin);
      }
    }
    for (const auto& [video, span] : widest) spans_.push_back(span);
    stride_ = ChooseStride();
    for (const FrameSpan& span : spans_)
      rows_ += RowsIn(span, table_) / static_cast<double>(span.video->recording ? stride_ : 1);
    ShedRanges shed_ranges = leader_.shed_ranges;
    Shed(spans_, shed_ranges);
    seen_ = WithShedRanges(catalog_, table_.name, shed_ranges);
  }

  // A pass that failed leaves each member to find out whether its own query is the cause.
  void Release(const absl::StatusOr<std::vector<Share>>& shares, double seconds) {
    for (std::size_t i = 0; i < participants_.size(); ++i) {
      Member& member = *participants_[i].member;
      member.is_claimed = false;
      if (shares.status().code() == kStopped) continue;
      Forget(member);
      member.ready.is_shed |= Shed(participants_[i].spans, member.shed_ranges);
      member.ready.watermark = target_;
      member.ready.catalog = catalog_;
      member.ready.rows += rows_;
      if (!shares.ok() || !member.query.is_shareable()) continue;
      member.seconds_a_row = Blend(seconds_a_row_, seconds, rows_);
      AddStats((*shares)[i].stats, member.ready.share.stats);
      std::ranges::copy((*shares)[i].warnings, std::back_inserter(member.ready.share.warnings));
    }
  }

  absl::StatusOr<std::vector<Share>> Run(Session& session) const {
    if (!leader_.query.is_shareable()) return std::vector<Share>(participants_.size());
    const QueryPlan none;
    std::vector<std::unique_ptr<PlannedSelect>> selects;
    std::vector<const QueryPlan*> plans;
    for (const auto& [member, spans] : participants_) {
      auto select = member->query.On(session, seen_, spans);
      plans.push_back(select.ok() ? &selects.emplace_back(*std::move(select))->plan() : &none);
    }
    QueryContext context = session.ContextFor(seen_);
    return RunSharedPass(plans, 1, context);
  }

 private:
  struct Participant {
    Member* member;
    std::vector<FrameSpan> spans;
  };

  double BacklogOf(const Member& member) const {
    return SecondsIn(member.ready.watermark.Until(end_, table_));
  }

  // Load shedding keeps one row in `stride`. A row waits for one pass and takes part in the next,
  // so each pass may take half the delay. A pass with a backlog need only halve it.
  std::int64_t ChooseStride() const {
    if (std::ranges::none_of(table_.videos, &Video::MayGrow)) return 1;
    double allowed = max_delay_ / 2;
    double needed = 0;
    for (const FrameSpan& span : spans_) {
      if (!span.video->recording) continue;
      needed += RowsIn(span, table_) * seconds_a_row_;
      allowed = std::max({allowed, SecondsIn(span) / 2, 0.9 * span.video->recording->last_seconds});
    }
    return needed > allowed ? std::llround(std::ceil(needed / allowed)) : 1;
  }

  // Adds the ranges that the stride sheds, and returns whether there are any.
  bool Shed(const std::vector<FrameSpan>& spans, ShedRanges& shed_ranges) const {
    bool skips = false;
    for (const auto& [video, begin, end] : spans) {
      if (stride_ == 1 || !video->recording) continue;
      skips = true;
      std::vector<ShedRange>& own = shed_ranges[video->arrival];
      if (own.empty() || own.back().end != begin || own.back().stride != stride_)
        own.push_back({begin, end, stride_});
      own.back().end = end;
    }
    return skips;
  }

  // Drops the shed ranges of videos that no window of the member reaches any more.
  void Forget(Member& member) const {
    const absl::Time cutoff = absl::Now() - member.query.range() - absl::Hours(1);
    std::erase_if(member.shed_ranges, [&](const auto& entry) {
      const auto video = std::ranges::find(table_.videos, entry.first, &Video::arrival);
      return video == table_.videos.end() ||
             (EndOf(*video) < cutoff &&
              member.ready.watermark.In(*video).frame == video->segment.frames &&
              !member.ready.catalog);
    });
  }

  Member& leader_;
  const std::shared_ptr<const Catalog> catalog_;
  const Table& table_;
  const Cursor end_;
  const Cursor target_;
  std::vector<Participant> participants_;

  std::vector<FrameSpan> spans_;  // The union of the participants' spans.
  double seconds_a_row_ = 0;
  double max_delay_ = std::numeric_limits<double>::infinity();
  std::int64_t stride_ = 1;
  double rows_ = 0;
  std::shared_ptr<const Catalog> seen_;
};

absl::Status SubscriptionManager::Join(Member& member) {
  const MutexLock lock(mutex_);
  const auto has_name = [&](const Member* other) {
    return absl::EqualsIgnoreCase(other->name, member.name);
  };
  if (!member.name.empty() && std::ranges::any_of(members_, has_name))
    return QueryError("the subscription ", member.name, " is open already; close it first");
  members_.push_back(&member);
  return absl::OkStatus();
}

void SubscriptionManager::Leave(Member& member) {
  MutexLock lock(mutex_);
  members_.remove(&member);
  released_.wait(lock, [&] { return !member.is_claimed; });
}

bool SubscriptionManager::HasNewRows(Member& member, const Table& table) {
  const MutexLock lock(mutex_);
  member.since_asked.emplace();
  const auto has_more = [&](const Video& video) {
    return member.ready.watermark.In(video).frame < FramesReady(video);
  };
  return member.ready.catalog || std::ranges::any_of(table.videos, has_more);
}

absl::StatusOr<SubscriptionManager::MicroBatch> SubscriptionManager::Take(Session& session,
                                                                          Member& member) {
  while (true) {
    RETURN_IF_ERROR(session.monitor().Poll());
    ASSIGN_OR_RETURN(const auto catalog, session.catalog());
    ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*catalog, {member.query.table()}));
    MutexLock lock(mutex_);
    member.since_asked.emplace();
    if (!member.ready.catalog) {
      Pass pass(member, catalog, *table);
      if (member.is_claimed || !pass.Gather(members_)) {
        released_.wait_for(lock, Monitor::kInterval);
        continue;
      }
      pass.Claim();
      lock.unlock();
      const Stopwatch watch;
      const auto shares = Catching(kQueryError, [&] { return pass.Run(session); });
      lock.lock();
      pass.Release(shares, watch.seconds());
      released_.notify_all();
      if (shares.status().code() == kStopped) return shares.status();
    }
    MicroBatch micro_batch = std::exchange(member.ready, {member.ready.watermark});
    micro_batch.catalog = WithShedRanges(micro_batch.catalog ? micro_batch.catalog : catalog,
                                         member.query.table(), member.shed_ranges);
    return micro_batch;
  }
}

void SubscriptionManager::Measure(Member& member, const MicroBatch& micro_batch, double seconds) {
  const MutexLock lock(mutex_);
  if (micro_batch.rows > 0)
    member.seconds_a_row = Blend(member.seconds_a_row, seconds, micro_batch.rows);
}

void SubscriptionManager::NoteFailure(Member& member) {
  const MutexLock lock(mutex_);
  member.since_asked.reset();
}

}  // namespace viva
