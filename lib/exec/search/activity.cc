#include "exec/search/activity.h"

#include <algorithm>
#include <cmath>

#include "core/values.h"
#include "exec/budget.h"
#include "exec/eval/subplan_runner.h"
#include "exec/search/row_costs.h"
#include "plan/columns.h"
#include "plan/nodes.h"
#include "video/thumbnails.h"

namespace viva {
namespace {

// A look is taken in each period of so many seconds: a car takes a few to cross the picture.
constexpr double kLookSeconds = 2;
// Keyframes that are further apart than this get looks between them.
constexpr double kLongestGop = 2 * kLookSeconds + 0.5;
// The thumbnails in a background. Whoever stands still for five minutes becomes part of it.
constexpr std::size_t kLooksPerBackground = 300;
// A keyframe and its thumbnail take as long as decoding so many other frames.
constexpr double kFramesPerLook = 4;
constexpr double kSecondsToReadLook = 2e-5;

ExprPtr ThumbnailOf(const Table& table) { return ThumbnailCall(FrameInputs(table)[kFrameSlot]); }

// The looks of a whole video. They depend on no later frame, so a recording keeps its looks as it
// grows, but for those of its last GOP.
std::vector<std::int64_t> LooksOfVideo(const Timeline& timeline, Looks::Spacing spacing) {
  std::vector<std::int64_t> looks;
  double last_period = -1;
  const auto offer = [&](std::int64_t frame) {
    // The shift keeps keyframes that come just early from sharing a period.
    const double period = std::floor(timeline.Time(frame) / kLookSeconds + 0.125);
    const auto gap = std::ranges::upper_bound(timeline.missing, frame, {},
                                              [](const auto& range) { return range.second; });
    if (gap != timeline.missing.end() && gap->first <= frame) return;
    if (std::exchange(last_period, period) != period) looks.push_back(frame);
  };
  for (const std::int64_t keyframe : timeline.keyframes) {
    const std::int64_t end = timeline.EndOfGop(keyframe);
    const bool fills = spacing == Looks::Spacing::kEven &&
                       timeline.Time(end) - timeline.Time(keyframe) > kLongestGop;
    if (keyframe < end) offer(keyframe);
    // A look just before a keyframe would take that keyframe's period.
    const double last_time = timeline.Time(end) - kLookSeconds / 2;
    for (std::int64_t frame = keyframe + 1; fills && timeline.Time(frame) < last_time; ++frame)
      offer(frame);
  }
  return looks;
}

// Adds the looks beside `rows`, which are of this video, and what making them all would take.
void AddLooks(const Video& video, const Timeline& timeline, std::span<const std::int64_t> rows,
              Looks::Spacing spacing, Looks& looks) {
  const double per_frame = GuessedSecondsPerFrame(video);
  const double per_seek = GuessedSecondsPerSeek(video);
  const std::vector<std::int64_t> all = LooksOfVideo(timeline, spacing);
  const auto frames_to_reach = [&](std::int64_t frame, std::int64_t decoded) {
    const std::int64_t keyframe = *std::prev(std::ranges::upper_bound(timeline.keyframes, frame));
    return static_cast<double>(frame - std::max(keyframe - 1, decoded));
  };
  std::int64_t decoded = -1;
  for (const std::int64_t row : rows) {
    const std::int64_t frame = FromHandle(row).frame_number;
    looks.seconds_to_scan += frames_to_reach(frame, std::exchange(decoded, frame)) * per_frame;
  }
  decoded = -1;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::int64_t before = i > 0 ? all[i - 1] : -1;
    const std::int64_t after = i + 1 < all.size() ? all[i + 1] : std::ssize(timeline.ticks) - 1;
    const auto row = std::ranges::lower_bound(rows, ToHandle({video.id, before + 1}));
    if (row == rows.end() || FromHandle(*row).frame_number >= after) continue;
    looks.seconds += (kFramesPerLook - 1 + frames_to_reach(all[i], decoded)) * per_frame + per_seek;
    looks.seconds_apart += timeline.Time(after) - timeline.Time(all[i]);
    looks.frames.push_back(ToHandle({video.id, decoded = all[i]}));
  }
}

}  // namespace

absl::StatusOr<Looks> ChooseLooks(std::span<const std::int64_t> rows, Looks::Spacing spacing,
                                  FrameRows& table, QueryContext& context) {
  Looks looks;
  while (!rows.empty()) {
    RETURN_IF_ERROR(context.Poll());
    const Video& video = *context.catalog()->FindVideo(FromHandle(rows[0]).video_id);
    const std::span own(rows.begin(), std::ranges::lower_bound(rows, ToHandle({video.id + 1, 0})));
    rows = rows.subspan(own.size());
    if (video.segment.frames < 2 || !video.segment.has_picture()) continue;
    if (const auto timing = table.TimingOf(video); timing.ok())
      AddLooks(video, (*timing)->timeline, own, spacing, looks);
  }
  if (looks.frames.empty()) return looks;
  const auto count = static_cast<double>(looks.frames.size());
  ASSIGN_OR_RETURN(const double cached,
                   ShareCached(ThumbnailOf(table.table()), looks.frames, table, context));
  looks.seconds = (1 - cached) * looks.seconds + kSecondsToReadLook * count;
  looks.seconds_apart /= count;
  return looks;
}

std::optional<LookInterval> LookInterval::Of(std::int64_t row,
                                             std::span<const std::int64_t> frames) {
  const std::size_t next = std::ranges::upper_bound(frames, row) - frames.begin();
  const auto is_own = [&](std::size_t i) {
    return FromHandle(frames[i]).video_id == FromHandle(row).video_id;
  };
  const bool has_before = next > 0 && is_own(next - 1);
  const bool has_after = next < frames.size() && is_own(next);
  if (!has_before) return has_after ? std::optional(LookInterval{next, next}) : std::nullopt;
  if (!has_after) return LookInterval{next - 1, next - 1};
  return LookInterval{next - 1, next,
                      static_cast<float>(row - frames[next - 1]) /
                          static_cast<float>(frames[next] - frames[next - 1])};
}

absl::StatusOr<Activity> Activity::Of(std::span<const std::int64_t> looks, FrameRows& table,
                                      QueryContext& context) {
  constexpr std::size_t kLooksPerPass = 2048;
  QueryContext apart = context.Unmetered();
  // Their price is a guess, which a slow network or codec may be far above.
  if (const auto seconds = context.budget ? context.budget->limits().seconds : std::nullopt)
    apart.budget = std::make_shared<Budget>(BudgetLimits{.seconds = *seconds / 2});
  SubplanRunner runner(
      Standalone({.outputs = {NullOnError(ThumbnailOf(table.table()))}}, kFrameSlot), table, apart);
  Activity activity;
  Rows starts;
  while (!looks.empty() && !context.IsBudgetSpent() && !apart.IsBudgetSpent()) {
    const auto pass = looks.first(std::min(looks.size(), kLooksPerPass));
    looks = looks.subspan(pass.size());
    ASSIGN_OR_RETURN(const Column texts, runner.Run({pass.begin(), pass.end()}));
    for (std::size_t i = 0; i < pass.size(); ++i) {
      // A dry run makes up texts of other lengths.
      if (texts.IsNull(i) || texts.Text(i).size() != FrameThumbnail::kLevels) continue;
      if (starts.empty() ||
          FromHandle(activity.frames_.back()).video_id != FromHandle(pass[i]).video_id)
        starts.push_back(activity.frames_.size());
      activity.frames_.push_back(pass[i]);
      std::ranges::copy(texts.Text(i), activity.thumbnails_.emplace_back().levels.begin());
    }
  }

  const QueryMetrics::NodeWork spent = apart.metrics->work();
  context.metrics->Count([&](Stats& stats) {
    stats.frames_decoded += spent.stats.frames_decoded;
    stats.bytes_fetched += spent.stats.bytes_fetched;
    stats.bytes_loaded += spent.stats.bytes_loaded;
  });
  context.metrics->Account(
      [&](QueryMetrics::NodeWork& work) { work.decoding_seconds += spent.decoding_seconds; });
  ASSIGN_OR_RETURN(activity.shares_,
                   ForegroundShares(activity.thumbnails_, starts, kLooksPerBackground,
                                    [&] { return context.Poll(); }));
  return activity;
}

// An event began at some moment after the last quiet look, so the score rises across that time.
std::vector<float> Activity::Scores(std::span<const std::int64_t> rows) const {
  std::vector<float> scores(rows.size(), NAN);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (const std::optional<LookInterval> at = LookInterval::Of(rows[i], frames_))
      scores[i] =
          std::lerp(std::sqrt(shares_[at->before]), std::sqrt(shares_[at->after]), at->share);
  }
  return scores;
}

std::vector<float> Activity::Features(std::span<const std::int64_t> rows) const {
  std::vector<float> features(rows.size() * FrameThumbnail::kFeatures, NAN);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (const std::optional<LookInterval> at = LookInterval::Of(rows[i], frames_))
      std::ranges::copy(thumbnails_[at->nearest()].Features(),
                        &features[i * FrameThumbnail::kFeatures]);
  }
  return features;
}

bool Activity::IsRestless() const {
  // In levels, on average. A fixed camera's quiet thumbnails differ by less than one.
  constexpr int kLeastChange = 2;
  constexpr float kLeastForeground = 0.01;
  std::size_t restless = 0;
  for (std::size_t i = 1; i < thumbnails_.size(); ++i) {
    std::size_t change = 0;
    for (std::size_t k = 0; k < FrameThumbnail::kPixels; ++k)
      change += std::abs(thumbnails_[i].levels[k] - thumbnails_[i - 1].levels[k]);
    restless += change > kLeastChange * FrameThumbnail::kPixels || shares_[i] > kLeastForeground;
  }
  return 2 * restless > thumbnails_.size();
}

}  // namespace viva
