#include "exec/search/hit_windows.h"

#include <algorithm>
#include <utility>

#include "exec/operators/video_clock.h"

namespace viva {
namespace {

// Hits that are further apart, with only untested rows between them, are shown as two events.
constexpr double kMostSecondsBetweenHits = 30;
constexpr double kLeastSecondsBetweenPasses = 0.05;
// A pass waits so many times as long as the last one took, which bounds their share of a query.
constexpr double kWaitsPerPass = 100;

}  // namespace

HitWindows::HitWindows(const ScanParts& parts)
    : events_(parts.context.events && parts.context.events->TakesUnfinishedFrom(*parts.scan.search)
                  ? parts.context.events
                  : nullptr),
      table_(parts.table),
      context_(parts.context) {}

void HitWindows::NoteGiven(std::span<const std::uint32_t> rows) {
  if (!events_) return;
  for (const std::uint32_t row : rows) {
    if (row >= is_given_.size()) is_given_.resize(row + 1);
    is_given_[row] = true;
  }
}

absl::Status HitWindows::Show(std::span<const std::int64_t> frames,
                              std::span<const SearchVerdict> verdicts) {
  if (!events_ || since_shown_.seconds() < seconds_to_wait_) return absl::OkStatus();
  const Stopwatch watch;
  is_given_.resize(verdicts.size());
  for (std::size_t begin = 0, end = 0; begin < verdicts.size(); begin = end) {
    const std::int64_t next_video = ToHandle({FromHandle(frames[begin]).video_id + 1, 0});
    end = std::ranges::lower_bound(frames, next_video) - frames.begin();
    if (std::ranges::count(verdicts.subspan(begin, end - begin), SearchVerdict::kHit) > 0)
      RETURN_IF_ERROR(AddWindows(frames, verdicts, begin, end));
  }
  events_->SetUnfinished(std::exchange(windows_, {}), std::exchange(count_, 0));
  seconds_to_wait_ = std::max(kLeastSecondsBetweenPasses, kWaitsPerPass * watch.seconds());
  since_shown_ = {};
  return absl::OkStatus();
}

absl::Status HitWindows::AddWindows(std::span<const std::int64_t> frames,
                                    std::span<const SearchVerdict> verdicts, std::size_t begin,
                                    std::size_t end) {
  ASSIGN_OR_RETURN(const VideoClock clock, VideoClock::Of(*table_, frames[begin]));
  const std::size_t offset = clock.RowOf(frames[begin]);
  const auto time = [&](std::size_t row) { return clock.Time(offset + row - begin); };
  const auto is_new_hit = [&](std::size_t row) {
    return verdicts[row] == SearchVerdict::kHit && !is_given_[row];
  };
  const node::MergeWindows& merge = *events_->merge();
  for (std::size_t first = begin; first < end; ++first) {
    if (!is_new_hit(first)) continue;
    std::size_t after = first + 1;  // The row after the last hit.
    double reach = std::max(merge.gap, kMostSecondsBetweenHits);
    for (std::size_t row = after; row < end && time(row) - time(after) <= reach + kTimeSlack;
         ++row) {
      if (is_new_hit(row)) {
        after = row + 1;
        reach = std::max(merge.gap, kMostSecondsBetweenHits);
      } else if (verdicts[row] != SearchVerdict::kUnknown) {
        reach = merge.gap;
      }
    }
    // A short window is shown only while the untested rows around it could make it long enough.
    std::size_t from = first;
    std::size_t until = after;
    const auto is_short = [&] {
      return time(until) - time(from) < merge.min_duration - kTimeSlack;
    };
    while (is_short() && from > begin && verdicts[from - 1] == SearchVerdict::kUnknown) --from;
    while (is_short() && until < end && verdicts[until] == SearchVerdict::kUnknown) ++until;
    if (!is_short() && std::cmp_less(count_++, Progress::kMostEvents)) {
      windows_.push_back(
          {context_.catalog()->FindVideo(clock.video())->source, time(first), time(after)});
    }
    first = after - 1;
  }
  return absl::OkStatus();
}

}  // namespace viva
