#include "exec/temporal/shot_finder.h"

#include <algorithm>
#include <cmath>

#include "core/status.h"
#include "core/values.h"
#include "vision/shots/boundaries.h"

namespace viva {
namespace {

constexpr std::int64_t kShotBlockFrames = 16;
// This bounds the signals in memory.
constexpr std::int64_t kMostShotFramesAtOnce = 1 << 15;
constexpr std::int64_t kMostFramesToGopEdge = 300;

// Widens the frames to whole GOPs, which a later piece would otherwise decode again. A signal takes
// the frame before too, so those of a GOP run from after its keyframe to the next keyframe.
ShotFinder::Range ToGopEdges(ShotFinder::Range frames, const Timeline& timeline) {
  const auto [begin, end] = frames;
  const auto after = std::ranges::lower_bound(timeline.keyframes, begin);
  const std::int64_t keyframe = after == timeline.keyframes.begin() ? 0 : *std::prev(after);
  return {std::max(keyframe + 1, begin - kMostFramesToGopEdge),
          std::min(timeline.EndOfGop(end - 2) + 1, end + kMostFramesToGopEdge)};
}

// The median rate, which a recorder's pauses do not lower.
double UsualFpsOf(const Timeline& timeline) {
  constexpr std::size_t kSamples = 255;
  std::vector<double> seconds;
  for (std::size_t frame = 0; frame < timeline.frames(); frame += timeline.frames() / kSamples + 1)
    seconds.push_back(timeline.Time(frame + 1) - timeline.Time(frame));
  std::ranges::sort(seconds);
  return seconds.empty() ? 1 : std::round(1 / std::max(1e-3, seconds[seconds.size() / 2]));
}

}  // namespace

ShotFinder::ShotFinder(const Video& video, VideoClock clock)
    : video_(video),
      clock_(std::move(clock)),
      fps_(UsualFpsOf(clock_.timeline())),
      stretches_(clock_.timeline().Stretches()) {
  for (const auto& [begin, end] : stretches_) {
    boundaries_.insert({begin, end});
    if (!video.segment.has_picture()) continue;
    for (std::int64_t block = begin / kShotBlockFrames; block * kShotBlockFrames < end; ++block)
      unexamined_.insert(unexamined_.end(), block);
  }
}

void ShotFinder::Request(Range frames) {
  auto block = unexamined_.lower_bound(frames.first / kShotBlockFrames);
  while (block != unexamined_.end() && *block * kShotBlockFrames < frames.second)
    requested_.insert(unexamined_.extract(block++));
}

void ShotFinder::RequestShotAt(std::int64_t frame, std::int64_t reach) {
  const auto end = boundaries_.upper_bound(frame);
  const std::int64_t begin = *std::prev(end);
  const std::int64_t block = frame / kShotBlockFrames;
  // Where a block on the way is requested already, it may hold the boundary.
  const auto is_awaited = [&](std::int64_t from, std::int64_t to) {
    return requested_.lower_bound(from) != requested_.upper_bound(to);
  };
  if (const auto next = unexamined_.upper_bound(block);
      next != unexamined_.end() && *next * kShotBlockFrames < *end && !is_awaited(block, *next)) {
    const std::int64_t from = *next * kShotBlockFrames;
    Request({from, std::min(*end, from + reach)});
  }
  if (const auto after = unexamined_.lower_bound(block); after != unexamined_.begin()) {
    const std::int64_t last = *std::prev(after);
    const std::int64_t to = (last + 1) * kShotBlockFrames;
    if (to > begin + 1 && !is_awaited(last, block)) Request({std::max(begin, to - reach), to});
  }
}

std::vector<ShotFinder::Piece> ShotFinder::TakePieces() {
  const auto reach = static_cast<std::int64_t>(ShotReach(fps_));
  std::vector<Range> runs;
  for (const std::int64_t block : std::exchange(requested_, {})) {
    const std::int64_t begin = block * kShotBlockFrames;
    // Runs that would read the same frames are joined.
    if (runs.empty() || begin > runs.back().second + 2 * reach ||
        begin - runs.back().first >= kMostShotFramesAtOnce)
      runs.emplace_back(begin, begin);
    runs.back().second = begin + kShotBlockFrames;
  }
  std::vector<Piece> pieces;
  for (const auto& [begin, end] : runs) {
    for (auto stretch = std::ranges::upper_bound(stretches_, begin, {}, &Range::second);
         stretch != stretches_.end() && stretch->first < end; ++stretch) {
      // The first frame of a stretch has no signal, as it has no frame before.
      const auto clamped = [&](Range frames) {
        return Range(std::max(frames.first, stretch->first + 1),
                     std::min(frames.second, stretch->second));
      };
      const Range own = clamped({begin, end});
      if (own.first >= own.second) continue;
      const Range needed = clamped({begin - reach, end + reach});
      pieces.push_back({own, clamped(ToGopEdges(needed, clock_.timeline()))});
    }
  }
  return pieces;
}

void ShotFinder::Examine(const Piece& piece, std::span<const std::optional<ShotSignal>> signals) {
  for (const std::size_t place : FindShotBoundaries(signals, fps_)) {
    const std::int64_t frame = piece.read.first + static_cast<std::int64_t>(place);
    if (frame >= piece.own.first && frame < piece.own.second) boundaries_.insert(frame);
  }
}

std::vector<ShotFinder::Range> ShotFinder::ShotsIn(Range frames) const {
  std::vector<Range> shots;
  for (auto stretch = std::ranges::upper_bound(stretches_, frames.first, {}, &Range::second);
       stretch != stretches_.end() && stretch->first < frames.second; ++stretch) {
    for (auto begin = std::prev(boundaries_.upper_bound(std::max(frames.first, stretch->first)));
         *begin < std::min(frames.second, stretch->second); ++begin)
      shots.emplace_back(*begin, *std::next(begin));
  }
  return shots;
}

absl::StatusOr<std::vector<std::optional<ShotSignal>>> ReadShotSignals(
    std::vector<std::int64_t> frames, SubplanRunner& subplan) {
  ASSIGN_OR_RETURN(const Column lists, subplan.Run(std::move(frames)));
  std::vector<std::optional<ShotSignal>> signals(lists.size());
  const std::vector<std::uint32_t>& offsets = lists.data().offsets;
  for (std::size_t row = 0; row < lists.size(); ++row) {
    if (lists.IsNull(row)) continue;
    signals[row] = ShotSignal::Unpack(std::span(lists.child(0).data().ints)
                                          .subspan(offsets[row], offsets[row + 1] - offsets[row]));
  }
  return signals;
}

absl::StatusOr<bool> ExamineRequests(std::span<ShotFinder* const> finders, SubplanRunner& subplan) {
  struct Waiting {
    ShotFinder* finder;
    ShotFinder::Piece piece;
    std::size_t first;  // The place among `frames` of the first that it reads.
  };
  std::vector<Waiting> waiting;
  std::vector<std::int64_t> frames;
  const auto examine = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto signals, ReadShotSignals(std::exchange(frames, {}), subplan));
    for (const auto& [finder, piece, first] : std::exchange(waiting, {}))
      finder->Examine(piece,
                      std::span(signals).subspan(first, piece.read.second - piece.read.first));
    return absl::OkStatus();
  };
  bool was_requested = false;
  for (ShotFinder* finder : finders) {
    was_requested |= finder->has_requests();
    const std::int64_t video = ToHandle({finder->video().id, 0});
    for (const ShotFinder::Piece& piece : finder->TakePieces()) {
      const std::int64_t begin = video + piece.read.first;
      const auto shared = std::ranges::lower_bound(frames, begin);
      waiting.push_back({finder, piece, static_cast<std::size_t>(shared - frames.begin())});
      for (std::int64_t frame = shared == frames.end() ? begin : frames.back() + 1;
           frame < video + piece.read.second; ++frame)
        frames.push_back(frame);
      if (std::ssize(frames) >= kMostShotFramesAtOnce) RETURN_IF_ERROR(examine());
    }
  }
  RETURN_IF_ERROR(examine());
  return was_requested;
}

}  // namespace viva
