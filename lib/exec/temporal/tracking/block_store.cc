#include "exec/temporal/tracking/block_store.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <ranges>

#include "exec/temporal/tracking/links.h"
#include "vision/tracking/tracker.h"

namespace viva {
namespace {

// Besides those just asked for. A block's neighbours are wanted for its ids and its events.
constexpr std::size_t kBlocksHeld = 4;
// Each round halves a gap, so this many get from an hour between rows to one frame.
constexpr int kMostLinkingRounds = 18;

// The half-open range of rows of the block that holds `row`.
std::pair<std::size_t, std::size_t> BlockRowsAround(const Timing& timing, std::size_t row) {
  const auto number = [&](std::size_t of) {
    return TrackBlock::NumberAt(timing.timeline.Time(timing.FrameOf(of)));
  };
  const auto rows = std::ranges::equal_range(std::views::iota(std::size_t{0}, timing.rows()),
                                             number(row), {}, number);
  return {rows.front(), rows.back() + 1};
}

bool HasDetections(const ObservedFrame& look) { return !look.seen->found.empty(); }

// The seconds between two looks that have no footage, as the recorder paused or it was erased.
absl::StatusOr<double> SecondsUnrecorded(const CameraFrame& look, const CameraFrame& next,
                                         const CameraFrames& frames) {
  ASSIGN_OR_RETURN(const auto timing, frames.TimingOf(*look.video));
  const Timeline& timeline = timing->timeline;
  const double end = next.video == look.video ? next.time : look.video->segment.duration;
  return end - timeline.EndBeforePause(look.number,
                                       std::min(end, timeline.Time(timing->EndOf(look.number))));
}

// The tracker links neighbouring looks however far apart they are, as a time-lapse needs. So the
// looks on each side of a long pause are linked by themselves.
absl::StatusOr<BlockLinks> LinkBetweenPauses(const TrackBlock& block,
                                             const std::vector<bool>& has_room,
                                             const TrackSettings& settings,
                                             const CameraFrames& frames, QueryContext& context) {
  BlockLinks all;
  const std::vector<ObservedFrame>& looks = block.looks;
  for (std::uint32_t begin = 0, end = 1; end <= looks.size(); ++end) {
    if (end < looks.size()) {
      if (looks[end].elapsed - looks[end - 1].elapsed <= settings.max_gap) continue;
      ASSIGN_OR_RETURN(const double pause, SecondsUnrecorded(looks[end - 1], looks[end], frames));
      if (pause <= settings.max_gap) continue;
    }
    const std::uint32_t first = std::exchange(begin, end);
    TrackBlock part{.first_row = block.first_row};
    part.looks.assign(looks.begin() + first, looks.begin() + end);
    if (std::ranges::none_of(part.looks, HasDetections)) continue;
    ASSIGN_OR_RETURN(BlockLinks links,
                     LinkBlock(part, {has_room.begin() + first, has_room.begin() + end}, settings,
                               frames.files(), context));
    for (const std::uint32_t look : links.wanted) all.wanted.push_back(first + look);
    for (std::int32_t track = 0; track < std::ssize(links.tracks); ++track) {
      for (BlockStep& step : links.tracks[track]) step.look += first;
      all.tracks.insert(
          track < links.real_tracks ? all.tracks.begin() + all.real_tracks++ : all.tracks.end(),
          std::move(links.tracks[track]));
    }
  }
  return all;
}

}  // namespace

absl::StatusOr<std::int64_t> BlockStore::KeyOf(const CameraFrame& frame) const {
  ASSIGN_OR_RETURN(const auto timing, frames_.TimingOf(*frame.video));
  const std::size_t row = std::max<std::size_t>(timing->RowOf(frame.number + 1), 1) - 1;
  return ToHandle({frame.video->id, timing->FrameOf(BlockRowsAround(*timing, row).first)});
}

absl::StatusOr<TrackBlock> BlockStore::Outline(std::int64_t key) const {
  TrackBlock block;
  ASSIGN_OR_RETURN(block.first_row, frames_.At(key));
  const Video& video = block.video();
  ASSIGN_OR_RETURN(const auto timing, frames_.TimingOf(video));
  const auto [begin, end] = BlockRowsAround(*timing, timing->RowOf(block.first_row.number));
  for (std::size_t row = begin; row < end; ++row)
    block.rows.push_back(frames_.At(video, *timing, timing->FrameOf(row)));
  block.end_frame = end < timing->rows() ? timing->FrameOf(end)
                                         : static_cast<std::int64_t>(timing->timeline.frames());
  return block;
}

absl::StatusOr<BlockPtr> BlockStore::Get(std::int64_t key) {
  ASSIGN_OR_RETURN(const std::vector<BlockPtr> one, Get(std::span(&key, 1)));
  return one[0];
}

absl::StatusOr<std::vector<BlockPtr>> BlockStore::Get(std::span<const std::int64_t> keys) {
  const auto find = [&](std::int64_t key) {
    return std::ranges::find(held_, key, &TrackBlock::key);
  };
  std::vector<TrackBlock> fresh;
  for (const std::int64_t key : keys) {
    if (find(key) != held_.end()) continue;
    ASSIGN_OR_RETURN(fresh.emplace_back(), Outline(key));
  }
  if (!fresh.empty()) {
    observer_.Trim();
    RETURN_IF_ERROR(ObserveRows(fresh));
    RETURN_IF_ERROR(Link(fresh));
  }
  for (TrackBlock& block : fresh)
    held_.push_back(std::make_shared<const TrackBlock>(std::move(block)));
  std::vector<BlockPtr> blocks;
  for (const std::int64_t key : keys) {
    const auto held = find(key);
    std::rotate(held, held + 1, held_.end());
    blocks.push_back(held_.back());
  }
  most_held_ = std::max(most_held_, keys.size() + kBlocksHeld);
  while (held_.size() > most_held_) held_.pop_front();
  return blocks;
}

absl::Status BlockStore::Observe(std::span<TrackBlock> blocks) {
  std::vector<std::int64_t> handles;
  for (const TrackBlock& block : blocks) {
    for (const ObservedFrame& look : block.looks) {
      if (!look.seen) handles.push_back(look.handle());
    }
  }
  RETURN_IF_ERROR(observer_.Fetch(std::move(handles)));
  for (TrackBlock& block : blocks) {
    for (ObservedFrame& look : block.looks) {
      if (!look.seen) look.seen = observer_.At(look.handle());
    }
  }
  return absl::OkStatus();
}

absl::Status BlockStore::ObserveRows(std::span<TrackBlock> blocks) {
  for (TrackBlock& block : blocks) {
    for (const CameraFrame& row : block.rows) block.looks.push_back({row});
    // What the next row shows may have come into view in the frames that this block owns.
    ASSIGN_OR_RETURN(const auto next, frames_.RowBeside(block.rows.back(), true));
    if (next) block.looks.push_back({*next});
    block.until = next ? next->elapsed : std::numeric_limits<double>::infinity();
  }
  RETURN_IF_ERROR(Observe(blocks));
  for (TrackBlock& block : blocks) RETURN_IF_ERROR(AddMargins(block));
  return Observe(blocks);
}

// The margins count from the first and the last detection, so an empty block has none. A block
// that is too short for that to be sound has them anyway, since a thing may be hidden all through
// it.
absl::Status BlockStore::AddMargins(TrackBlock& block) const {
  const double margin = TrackingMargin(job_.settings);
  auto with_boxes = block.looks | std::views::filter(HasDetections);
  const bool is_short = block.until - block.first_row.elapsed <= job_.settings.max_gap;
  if (with_boxes.empty() && !is_short) return absl::OkStatus();
  const double from = (is_short ? block.looks.front() : with_boxes.front()).elapsed - margin;
  const double until = (is_short ? block.looks.back() : with_boxes.back()).elapsed + margin;
  for (const bool later : {true, false}) {
    const auto is_within = [&](const CameraFrame& row) {
      return later ? row.elapsed < until - 1e-6 : row.elapsed > from + 1e-6;
    };
    while (is_within(block.looks.back())) {
      ASSIGN_OR_RETURN(const auto row, frames_.RowBeside(block.looks.back(), later));
      if (!row) break;
      block.looks.push_back({*row});
    }
    std::ranges::reverse(block.looks);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> BlockStore::LinkOrAddFrames(TrackBlock& block, bool may_add) {
  if (std::ranges::none_of(block.looks, HasDetections)) return false;
  if (job_.is_linked) {
    block.tracks = GroupByTrackId(block);
    block.real_tracks = static_cast<std::int32_t>(block.tracks.size());
    return false;
  }
  std::vector<CameraFrame> halfway(block.looks.size());
  std::vector<bool> has_room(block.looks.size());
  for (std::size_t i = 0; may_add && i + 1 < block.looks.size(); ++i) {
    const CameraFrame& before = block.looks[i];
    const CameraFrame& after = block.looks[i + 1];
    ASSIGN_OR_RETURN(const auto frame,
                     frames_.Between(before, after, std::midpoint(before.elapsed, after.elapsed)));
    has_room[i] = frame.has_value();
    if (frame) halfway[i] = *frame;
  }
  ASSIGN_OR_RETURN(BlockLinks links,
                   LinkBetweenPauses(block, has_room, job_.settings, frames_, context_));
  block.tracks = std::move(links.tracks);
  block.real_tracks = links.real_tracks;
  for (const std::uint32_t look : std::views::reverse(links.wanted))
    block.looks.insert(block.looks.begin() + look + 1, {halfway[look]});
  return !links.wanted.empty();
}

absl::Status BlockStore::Link(std::span<TrackBlock> blocks) {
  Rows open = RowRange(0, blocks.size());
  for (int round = 1; !open.empty(); ++round) {
    for (const std::uint32_t i : std::exchange(open, {})) {
      RETURN_IF_ERROR(context_.Poll());
      ASSIGN_OR_RETURN(
          const bool has_added,
          LinkOrAddFrames(blocks[i], job_.looks_between && round < kMostLinkingRounds));
      if (has_added) open.push_back(i);
    }
    RETURN_IF_ERROR(Observe(blocks));
  }
  for (TrackBlock& block : blocks) {
    for (const ObservedFrame& look : block.looks)
      block.track_of.emplace_back(look.seen->found.size(), TrackBlock::kNoTrack);
    for (std::int32_t track = 0; track < std::ssize(block.tracks); ++track) {
      for (const BlockStep& step : block.tracks[track])
        block.track_of[step.look][step.detection] = track;
    }
  }
  return absl::OkStatus();
}

}  // namespace viva
