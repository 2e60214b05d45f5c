#include "exec/temporal/tracks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <set>

#include "core/column_builder.h"
#include "vision/tracker.h"

namespace viva {
namespace {

constexpr double kBlockSeconds = 20;
// Tracking starts this long, plus the longest gap, before a block, so that velocities have settled.
constexpr double kLeadInSeconds = 2;
constexpr std::size_t kFewestLeadInRows = 3;
// An id reads, in decimal, as the video, the frame and the detection that its track began with.
constexpr std::int64_t kIdsPerFrame = 1'000;
constexpr std::int64_t kIdsPerVideo = kIdsPerFrame * 100'000'000;

// The half-open range of rows of the block that holds `row`.
std::pair<std::size_t, std::size_t> BlockAround(const VideoClock& clock, std::size_t row) {
  const auto number = [&](std::size_t of) { return std::floor(clock.Time(of) / kBlockSeconds); };
  const auto rows = std::ranges::equal_range(std::views::iota(std::size_t{0}, clock.size()),
                                             number(row), {}, number);
  return {rows.front(), rows.back() + 1};
}

std::vector<Detection> DetectionsAt(const Column& lists, std::size_t row) {
  std::vector<Detection> found;
  const std::vector<std::uint32_t>& offsets = lists.data().offsets;
  for (auto i = offsets[row]; !lists.IsNull(row) && i < offsets[row + 1]; ++i) {
    if (!lists.child(0).IsNull(i)) found.push_back(lists.child(0).Get(i).As<Detection>());
  }
  return found;
}

}  // namespace

absl::StatusOr<Column> TrackReader::Read(std::span<const WantedRows> videos) {
  std::vector<std::pair<const VideoClock*, std::size_t>> wanted;
  for (const auto& [clock, rows] : videos) {
    for (auto row = rows.begin(); row != rows.end();
         row = std::ranges::lower_bound(rows, BlockAround(clock, *row).second))
      wanted.emplace_back(&clock, *row);
  }
  RETURN_IF_ERROR(Load(wanted));

  ColumnBuilder tracked(Type::TrackedDetections());
  const Block* last = nullptr;
  for (const auto& [clock, rows] : videos) {
    for (const std::uint32_t row : rows) {
      Block& block = std::prev(videos_[clock.video()].upper_bound(row))->second;
      const std::size_t place = row - block.lead_in;
      std::vector<Detection> found = DetectionsAt(*block.detections, place);
      for (std::size_t i = 0; i < found.size(); ++i) {
        ASSIGN_OR_RETURN(found[i].track_id, IdOf(clock, block, block.tracks[place][i]));
      }
      tracked.Append(block.detections->IsNull(place) ? Value() : Value(found));
      last = &block;
    }
  }
  if (last) {
    // A scan goes on from here. Of the earlier blocks, only stitching can want anything.
    const std::int64_t video = videos.back().clock.video();
    std::erase_if(videos_, [&](const auto& entry) { return entry.first != video; });
    for (auto& [begin, block] : videos_[video]) {
      if (&block != last) block.detections.reset();
    }
  }
  return std::move(tracked).Finish();
}

absl::Status TrackReader::Load(std::span<const std::pair<const VideoClock*, std::size_t>> rows) {
  struct Missing {
    const VideoClock* clock;
    Block* block;
    std::size_t first;  // The block's place among the frames, and how many it has.
    std::size_t size;
  };
  std::vector<Missing> missing;
  std::vector<std::int64_t> frames;
  for (const auto& [clock, row] : rows) {
    const auto [begin, end] = BlockAround(*clock, row);
    Block& block = videos_[clock->video()][begin];
    if (block.detections) continue;
    block.begin = begin;
    block.lead_in = std::min(clock->After(clock->Time(begin) - settings_.max_gap - kLeadInSeconds),
                             begin - std::min(begin, kFewestLeadInRows));
    for (const std::int64_t frame : clock->FramesOf(block.lead_in, end)) {
      if (frames.empty() || frame > frames.back()) frames.push_back(frame);
    }
    missing.push_back({clock, &block, frames.size() - (end - block.lead_in), end - block.lead_in});
  }
  ASSIGN_OR_RETURN(const Column found, subplan_.Run(std::move(frames)));
  for (const auto& [clock, block, first, size] : missing) {
    *block = {.lead_in = block->lead_in,
              .begin = block->begin,
              .detections = found.Slice(first, first + size)};
    RETURN_IF_ERROR(Follow(*clock, *block));
  }
  return absl::OkStatus();
}

absl::Status TrackReader::Follow(const VideoClock& clock, Block& block) const {
  Tracker tracker(settings_);
  for (std::size_t place = 0; place < block.detections->size(); ++place) {
    const std::size_t row = block.lead_in + place;
    const std::vector<Detection> found = DetectionsAt(*block.detections, place);
    if (std::ssize(found) > kIdsPerFrame)
      return QueryError("track takes up to ", kIdsPerFrame, " detections a frame");
    std::int64_t id =
        clock.video() * kIdsPerVideo + FromHandle(clock.FrameOf(row)).frame_number * kIdsPerFrame;
    for (const std::size_t track :
         block.tracks.emplace_back(tracker.Advance(clock.Time(row), found))) {
      block.ids.resize(std::max(block.ids.size(), track + 1));
      if (row < block.begin) block.unsettled.insert(track);
      if (row >= block.begin && block.ids[track] == 0) block.ids[track] = id;
      ++id;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::int64_t> TrackReader::IdOf(const VideoClock& clock, Block& block,
                                               std::size_t track) {
  std::vector<std::int64_t*> later_ids;
  Block* at = &block;
  while (at->unsettled.erase(track) > 0) {
    RETURN_IF_ERROR(Stitch(clock, *at));
    const auto earlier = at->earlier->find(track);
    if (earlier == at->earlier->end()) break;
    later_ids.push_back(&at->ids[track]);
    track = earlier->second;
    at = &std::prev(videos_[clock.video()].find(at->begin))->second;
  }
  for (std::int64_t* id : later_ids) *id = at->ids[track];
  return at->ids[track];
}

// Going back from the border, a box that both blocks have joins two tracks not yet joined.
absl::Status TrackReader::Stitch(const VideoClock& clock, Block& block) {
  if (block.earlier) return absl::OkStatus();
  Blocks& blocks = videos_[clock.video()];
  const std::size_t begin = BlockAround(clock, block.begin - 1).first;
  if (!blocks.contains(begin)) RETURN_IF_ERROR(Load(std::array{std::pair(&clock, begin)}));
  const Block& before = blocks.at(begin);

  block.earlier.emplace();
  std::set<std::size_t> continued;
  for (std::size_t row = block.begin; row-- > std::max(block.lead_in, before.begin);) {
    const std::vector<std::size_t>& ours = block.tracks[row - block.lead_in];
    const std::vector<std::size_t>& theirs = before.tracks[row - before.lead_in];
    for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
      const bool goes_on = block.ids[ours[i]] != 0;
      if (goes_on && !block.earlier->contains(ours[i]) && continued.insert(theirs[i]).second)
        block.earlier->emplace(ours[i], theirs[i]);
    }
  }
  return absl::OkStatus();
}

}  // namespace viva
