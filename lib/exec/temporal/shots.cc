#include "exec/temporal/shots.h"

#include <algorithm>
#include <cmath>

#include "core/column_builder.h"
#include "core/shots.h"
#include "vision/shots/boundaries.h"

namespace viva {
namespace {

using ShotRange = ShotFinder::Range;

// The search for the end of a shot goes this many frames at first, and then ever further.
constexpr std::int64_t kFirstShotReach = 32;
constexpr std::int64_t kLongestShotReach = 1 << 15;
constexpr std::int64_t kFramesToChooseFrom = 9;

// The frames that a row stands for. Those of all rows together are the whole video.
ShotRange FramesDuring(const VideoClock& clock, std::size_t row) {
  const auto first_of = [&](std::size_t at) -> std::int64_t {
    if (at == clock.size()) return static_cast<std::int64_t>(clock.timeline().frames());
    return at == 0 ? 0 : FromHandle(clock.FrameOf(at)).frame_number;
  };
  return {first_of(row), first_of(row + 1)};
}

void AppendJoined(std::vector<ShotRange>& ranges, ShotRange next) {
  if (ranges.empty() || ranges.back().second != next.first) return ranges.push_back(next);
  ranges.back().second = next.second;
}

// Frames spread over the middle half of the shot, which is clear of fades and dissolves. They have
// signals, so the first frame is none of them.
std::vector<std::int64_t> FramesToChooseFrom(ShotRange shot) {
  std::vector<std::int64_t> frames;
  const std::int64_t size = shot.second - shot.first;
  for (std::int64_t i = 0; i < kFramesToChooseFrom; ++i) {
    const std::int64_t offset =
        size * (kFramesToChooseFrom + 2 * i + 1) / (4 * kFramesToChooseFrom);
    if (offset > 0 && (frames.empty() || frames.back() != shot.first + offset))
      frames.push_back(shot.first + offset);
  }
  return frames;
}

Value ShotValue(const Video& video, const Timeline& timeline, ShotRange shot, std::int64_t frame) {
  const Window window{video.source, timeline.Time(shot.first), timeline.Time(shot.second)};
  Value timestamp;
  if (const std::optional<absl::Time> start = video.Start()) {
    timestamp = absl::FromUnixMicros(absl::ToUnixMicros(*start) +
                                     std::llround(video.ElapsedAt(window.start) * 1e6));
  }
  return Value::Struct{.values = {window, window.start, window.end - window.start, timestamp,
                                  FrameRef{video.id, frame}}};
}

}  // namespace

ShotReader::ShotReader(const node::TemporalOp& temporal_op, FrameRows& table,
                       SubplanRunner& subplan, QueryContext& unmetered)
    : temporal_op_(temporal_op), subplan_(subplan), unmetered_(unmetered) {
  if (temporal_op.starts) starts_.emplace(*temporal_op.starts, table, unmetered);
}

absl::StatusOr<Column> ShotReader::Read(std::span<const WantedRows> videos) {
  std::vector<std::vector<Range>> wanted;
  for (const auto& [clock, rows] : videos) {
    std::vector<Range>& spans = wanted.emplace_back();
    for (const std::uint32_t row : rows) AppendJoined(spans, FramesDuring(clock, row));
    if (!starts_ || temporal_op_.gives_shots_under_way) continue;
    ASSIGN_OR_RETURN(spans, WhereShotsMayStart(clock.video(), spans));
  }
  ASSIGN_OR_RETURN(const auto shots, Find(videos, wanted));
  ASSIGN_OR_RETURN(const Column values, Describe(videos, shots));

  Rows elements;
  std::vector<std::uint32_t> offsets = {0};
  for (std::size_t i = 0, earlier = 0; i < videos.size(); earlier += shots[i++].size()) {
    std::size_t first = 0;
    for (const std::uint32_t row : videos[i].rows) {
      const auto [begin, end] = FramesDuring(videos[i].clock, row);
      const auto is_past = [&](Range shot) {
        return temporal_op_.gives_shots_under_way ? shot.second <= begin : shot.first < begin;
      };
      while (first < shots[i].size() && is_past(shots[i][first])) ++first;
      for (std::size_t k = first; k < shots[i].size() && shots[i][k].first < end; ++k)
        elements.push_back(earlier + k);
      offsets.push_back(elements.size());
    }
  }
  // A scan goes on with the last video.
  if (!videos.empty()) finders_.erase(finders_.begin(), finders_.find(videos.back().clock.video()));
  return Column({.type = temporal_op_.type(),
                 .size = offsets.size() - 1,
                 .offsets = std::move(offsets),
                 .children = {values.Take(elements)}});
}

absl::StatusOr<std::vector<ShotRange>> ShotReader::WhereShotsMayStart(
    std::int64_t video, std::span<const Range> spans) {
  constexpr auto kAtOnce = static_cast<std::int64_t>(2 * kBatchRows);
  std::vector<Range> passing;
  for (const auto& [begin, end] : spans) {
    for (std::int64_t first = begin; first < end; first += kAtOnce) {
      std::vector<std::int64_t> frames;
      for (std::int64_t frame = first; frame < std::min(end, first + kAtOnce); ++frame)
        frames.push_back(ToHandle({video, frame}));
      ASSIGN_OR_RETURN(const Column passes, starts_->Run(std::move(frames)));
      for (const std::uint32_t i : RowsWhere(passes.Truths()))
        AppendJoined(passing, {first + i, first + i + 1});
    }
  }
  return passing;
}

std::vector<ShotRange> ShotReader::KnownShots(const ShotFinder& finder,
                                              std::span<const Range> wanted) const {
  std::vector<Range> shots;
  for (const Range& frames : wanted) {
    for (const Range& shot : finder.ShotsIn(frames)) {
      if ((temporal_op_.gives_shots_under_way || shot.first >= frames.first) &&
          (shots.empty() || shots.back() != shot))
        shots.push_back(shot);
    }
  }
  return shots;
}

absl::StatusOr<std::vector<std::vector<ShotRange>>> ShotReader::Find(
    std::span<const WantedRows> videos, std::span<const std::vector<Range>> wanted) {
  std::vector<ShotFinder*> finders;
  for (std::size_t i = 0; i < videos.size(); ++i) {
    const VideoClock& clock = videos[i].clock;
    const Video& video =
        *std::ranges::lower_bound(temporal_op_.table->videos, clock.video(), {}, &Video::id);
    finders.push_back(&finders_.try_emplace(video.id, video, clock).first->second);
    for (const Range& frames : wanted[i]) finders[i]->Request(frames);
  }
  RETURN_IF_ERROR(ExamineRequests(finders, subplan_).status());

  // A dry run's made-up signals have no cuts, and would lead it through every video.
  bool goes_on = !temporal_op_.all_agree;
  for (std::int64_t reach = kFirstShotReach; goes_on;
       reach = std::min(2 * reach, kLongestShotReach)) {
    for (std::size_t i = 0; i < videos.size(); ++i) {
      for (const Range& frames : wanted[i]) {
        for (const Range& shot : KnownShots(*finders[i], {&frames, 1}))
          finders[i]->RequestShotAt(std::max(shot.first, frames.first), reach);
      }
    }
    ASSIGN_OR_RETURN(goes_on, ExamineRequests(finders, subplan_));
    RETURN_IF_ERROR(unmetered_.Poll());
  }
  std::vector<std::vector<Range>> shots;
  for (std::size_t i = 0; i < videos.size(); ++i)
    shots.push_back(KnownShots(*finders[i], wanted[i]));
  return shots;
}

absl::StatusOr<Column> ShotReader::Describe(std::span<const WantedRows> videos,
                                            std::span<const std::vector<Range>> shots) {
  std::vector<std::int64_t> frames;
  for (std::size_t i = 0; i < videos.size(); ++i) {
    for (const Range& shot : shots[i]) {
      for (const std::int64_t frame : FramesToChooseFrom(shot))
        frames.push_back(ToHandle({videos[i].clock.video(), frame}));
    }
  }
  ASSIGN_OR_RETURN(const auto signals, ReadShotSignals(std::move(frames), subplan_));
  std::span rest(signals);
  ColumnBuilder values(ShotType());
  for (std::size_t i = 0; i < videos.size(); ++i) {
    const VideoClock& clock = videos[i].clock;
    for (const Range& shot : shots[i]) {
      const std::vector<std::int64_t> choice = FramesToChooseFrom(shot);
      const std::int64_t frame =
          choice.empty() ? shot.first : choice[MostTypicalFrame(rest.first(choice.size()))];
      rest = rest.subspan(choice.size());
      values.Append(ShotValue(finders_.at(clock.video()).video(), clock.timeline(), shot, frame));
    }
  }
  return std::move(values).Finish();
}

}  // namespace viva
