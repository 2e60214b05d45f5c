#include "database/audience.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/time/clock.h"
#include "plan/planner.h"

namespace viva {
namespace {

// Of video, in one round of catching up.
constexpr double kLongestPortion = 120;
// Members go together while their backlogs differ by no more seconds of video.
constexpr double kNearSeconds = 10;
// No call is made for one that has not asked for so long.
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

std::shared_ptr<const Catalog> Thinned(std::shared_ptr<const Catalog> catalog,
                                       const std::string& table,
                                       const Audience::Thinnings& thinnings) {
  if (thinnings.empty()) return catalog;
  auto copy = std::make_shared<Catalog>(*catalog);
  for (Video& video : FindNamed(copy->tables, table)->videos.Edit()) {
    if (const auto own = thinnings.find(video.arrival); own != thinnings.end())
      video.thinned = own->second;
  }
  return copy;
}

}  // namespace

// Moves the leader, and the members that are near it, on to the same place.
class Audience::Pass {
 public:
  Pass(Member& leader, std::shared_ptr<const Catalog> catalog, const Table& table)
      : leader_(leader),
        catalog_(std::move(catalog)),
        table_(table),
        end_(Cursor::AtEndOf(table)),
        target_(leader.query.kind() == StandingQuery::Kind::kLatest
                    ? end_
                    : leader.ready.reach.Advanced(table, kLongestPortion)) {}

  // This and the next two require the mutex. It returns false if a member that is near is busy.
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
           target_.Until(member->ready.reach, table_).empty());
      if (!goes_along) continue;
      if (member->is_claimed) return false;
      if (std::vector<FrameSpan> spans = member->ready.reach.Until(target_, table_); !spans.empty())
        parties_.push_back({member, std::move(spans)});
    }
    return true;
  }

  void Claim() {
    std::map<const Video*, FrameSpan> widest;
    for (const auto& [member, spans] : parties_) {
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
    Thinnings thinnings = leader_.thinnings;
    Thin(spans_, thinnings);
    seen_ = Thinned(catalog_, table_.name, thinnings);
  }

  // A pass that failed leaves each member to find out whether its own query is the cause.
  void Release(const absl::StatusOr<std::vector<Share>>& shares, double seconds) {
    for (std::size_t i = 0; i < parties_.size(); ++i) {
      Member& member = *parties_[i].member;
      member.is_claimed = false;
      if (shares.status().code() == kStopped) continue;
      Forget(member);
      member.ready.is_shed |= Thin(parties_[i].spans, member.thinnings);
      member.ready.reach = target_;
      member.ready.catalog = catalog_;
      member.ready.rows += rows_;
      if (!shares.ok() || !member.query.is_shareable()) continue;
      member.seconds_a_row = Blend(seconds_a_row_, seconds, rows_);
      AddStats((*shares)[i].stats, member.ready.share.stats);
      std::ranges::copy((*shares)[i].warnings, std::back_inserter(member.ready.share.warnings));
    }
  }

  absl::StatusOr<std::vector<Share>> Run(Session& session) const {
    if (!leader_.query.is_shareable()) return std::vector<Share>(parties_.size());
    const QueryPlan none;
    std::vector<std::unique_ptr<PlannedSelect>> selects;
    std::vector<const QueryPlan*> plans;
    for (const auto& [member, spans] : parties_) {
      auto select = member->query.On(session, seen_, spans);
      plans.push_back(select.ok() ? &selects.emplace_back(*std::move(select))->plan() : &none);
    }
    QueryContext context = session.ContextFor(seen_);
    return RunSharedPass(plans, 1, context);
  }

 private:
  struct Party {
    Member* member;
    std::vector<FrameSpan> spans;
  };

  double BacklogOf(const Member& member) const {
    return SecondsIn(member.ready.reach.Until(end_, table_));
  }

  // A row waits for one pass and takes part in the next, so each may take half the delay. One that
  // has a backlog need only halve it.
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

  // Returns whether it skips any row.
  bool Thin(const std::vector<FrameSpan>& spans, Thinnings& thinnings) const {
    bool skips = false;
    for (const auto& [video, begin, end] : spans) {
      if (stride_ == 1 || !video->recording) continue;
      skips = true;
      std::vector<Thinning>& own = thinnings[video->arrival];
      if (own.empty() || own.back().end != begin || own.back().stride != stride_)
        own.push_back({begin, end, stride_});
      own.back().end = end;
    }
    return skips;
  }

  // What it skipped in the videos that no window of its own reaches any more.
  void Forget(Member& member) const {
    const absl::Time horizon = absl::Now() - member.query.range() - absl::Hours(1);
    std::erase_if(member.thinnings, [&](const auto& entry) {
      const auto video = std::ranges::find(table_.videos, entry.first, &Video::arrival);
      return video == table_.videos.end() ||
             (EndOf(*video) < horizon &&
              member.ready.reach.In(*video).frame == video->segment.frames &&
              !member.ready.catalog);
    });
  }

  Member& leader_;
  const std::shared_ptr<const Catalog> catalog_;
  const Table& table_;
  const Cursor end_;
  const Cursor target_;
  std::vector<Party> parties_;

  std::vector<FrameSpan> spans_;  // Of all the parties.
  double seconds_a_row_ = 0;
  double max_delay_ = std::numeric_limits<double>::infinity();
  std::int64_t stride_ = 1;
  double rows_ = 0;
  std::shared_ptr<const Catalog> seen_;
};

absl::Status Audience::Join(Member& member) {
  const std::scoped_lock lock(mutex_);
  const auto has_name = [&](const Member* other) {
    return absl::EqualsIgnoreCase(other->name, member.name);
  };
  if (!member.name.empty() && std::ranges::any_of(members_, has_name))
    return QueryError("the subscription ", member.name, " is open already; close it first");
  members_.push_back(&member);
  return absl::OkStatus();
}

void Audience::Leave(Member& member) {
  std::unique_lock lock(mutex_);
  members_.remove(&member);
  released_.wait(lock, [&] { return !member.is_claimed; });
}

bool Audience::HasNews(Member& member, const Table& table) {
  const std::scoped_lock lock(mutex_);
  member.since_asked.emplace();
  const auto has_more = [&](const Video& video) {
    return member.ready.reach.In(video).frame < video.segment.frames;
  };
  return member.ready.catalog || std::ranges::any_of(table.videos, has_more);
}

absl::StatusOr<Audience::Portion> Audience::Take(Session& session, Member& member) {
  std::shared_ptr<const Catalog> catalog;
  std::unique_lock lock(mutex_, std::defer_lock);
  for (;; lock.unlock()) {
    RETURN_IF_ERROR(session.monitor.Poll());
    ASSIGN_OR_RETURN(catalog, session.store->catalog.Newest());
    ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*catalog, {member.query.table()}));
    lock.lock();
    member.since_asked.emplace();
    if (member.ready.catalog) break;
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
    break;
  }
  Portion portion = std::exchange(member.ready, {member.ready.reach});
  portion.catalog =
      Thinned(portion.catalog ? portion.catalog : catalog, member.query.table(), member.thinnings);
  return portion;
}

void Audience::Measure(Member& member, const Portion& portion, double seconds) {
  const std::scoped_lock lock(mutex_);
  if (portion.rows > 0) member.seconds_a_row = Blend(member.seconds_a_row, seconds, portion.rows);
}

void Audience::NoteFailure(Member& member) {
  const std::scoped_lock lock(mutex_);
  member.since_asked.reset();
}

}  // namespace viva
