#include "exec/temporal/tracking/track_view.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "vision/tracking/label_votes.h"

namespace viva {
namespace {

constexpr int kCloserLookRounds = 5;
// An end of a track is carried on this much faster than it moved, since it may have sped up.
constexpr double kExtrapolationSlack = 1.5;

// Where a path is at a time. Past its ends it goes on straight.
Box BoxOnPath(std::span<const TrackSighting> path, double elapsed) {
  const auto next = std::ranges::upper_bound(path, elapsed, {}, &CameraFrame::elapsed);
  const auto to = std::clamp(next, path.begin() + 1, path.end() - 1);
  const TrackSighting& from = *std::prev(to);
  const double seconds = to->elapsed - from.elapsed;
  return seconds > 0 ? BoxBetween(from.box, to->box, (elapsed - from.elapsed) / seconds) : from.box;
}

double CenterDistance(const Box& a, const Box& b) {
  return std::hypot(a.x1 + a.x2 - b.x1 - b.x2, a.y1 + a.y2 - b.y1 - b.y2) / 2;
}

// A time at which a frame would settle whether a track met the boundary.
struct PathDoubt {
  double elapsed = 0;
  double reach = 0;  // How far from the straight path the thing may then be, beside its own size.
};

// Requires two sightings.
std::vector<PathDoubt> DoubtsAbout(const TrackView& view, const TrackBoundary& boundary) {
  const std::vector<TrackSighting>& path = view.sightings;
  std::vector<PathDoubt> doubts;
  for (const bool later : {false, true}) {
    const TrackSighting& end = later ? path.back() : path.front();
    const CameraFrame* unseen = later ? view.LookAfter(end.elapsed) : view.LookBefore(end.elapsed);
    if (!unseen) continue;
    const Box far = BoxOnPath(path, std::lerp(end.elapsed, unseen->elapsed, kExtrapolationSlack));
    if (!boundary.Meetings(end.box, far).empty())
      doubts.push_back({std::midpoint(end.elapsed, unseen->elapsed)});
  }
  for (std::size_t i = 0; !boundary.is_line() && i + 1 < path.size(); ++i) {
    const Box& from = path[i].box;
    const Box& to = path[i + 1].box;
    const std::vector<double> shares = boundary.Meetings(from, to);
    if (shares.size() < 2 || boundary.Holds(from) || boundary.Holds(to)) continue;
    doubts.push_back(
        {std::lerp(path[i].elapsed, path[i + 1].elapsed, std::midpoint(shares[0], shares[1])),
         CenterDistance(from, to) / 2});
  }
  std::erase_if(doubts, [&](const PathDoubt& doubt) {
    return doubt.elapsed < view.block->first_row.elapsed || doubt.elapsed >= view.block->until;
  });
  return doubts;
}

// The detection nearest to where the track should be, unless another track should be nearer to it.
std::optional<std::size_t> DetectionOf(const TrackView& view, std::span<const TrackView> views,
                                       const ObservedFrame& frame, double reach) {
  const Box expected = BoxOnPath(view.sightings, frame.elapsed);
  const std::vector<Detection>& found = frame.seen->found;
  const auto distance = [&](const Detection& one) { return CenterDistance(one.box, expected); };
  const auto nearest = std::ranges::min_element(found, {}, distance);
  if (nearest == found.end() ||
      (Iou(Ordered(nearest->box), expected) == 0 && distance(*nearest) > reach))
    return std::nullopt;
  const auto is_nearer = [&](const TrackView& other) {
    const std::vector<TrackSighting>& path = other.sightings;
    return other.block == view.block && &other != &view && path.size() > 1 &&
           path.front().elapsed <= frame.elapsed && frame.elapsed <= path.back().elapsed &&
           CenterDistance(nearest->box, BoxOnPath(path, frame.elapsed)) < distance(*nearest);
  };
  if (std::ranges::any_of(views, is_nearer)) return std::nullopt;
  return nearest - found.begin();
}

void InsertByTime(auto& frames, const auto& frame) {
  frames.insert(std::ranges::upper_bound(frames, frame.elapsed, {}, &CameraFrame::elapsed), frame);
}

struct CloserLook {
  TrackView* view = nullptr;
  CameraFrame frame;
  double reach = 0;
};

absl::Status PlanCloserLooks(TrackView& view, const TrackJob& job, const CameraFrames& frames,
                             std::vector<CloserLook>& planned) {
  for (const auto& [elapsed, reach] : DoubtsAbout(view, BoundaryIn(view.block->video(), job))) {
    const CameraFrame* before = view.LookBefore(elapsed);
    const CameraFrame* after = before ? view.LookAfter(before->elapsed) : nullptr;
    if (!after) continue;
    // Where the thing was hidden at a look, more of them would hardly find it.
    const auto is_sighting = [&](const CameraFrame* look) {
      return std::ranges::binary_search(view.sightings, look->elapsed, {}, &CameraFrame::elapsed);
    };
    if (reach > 0 && !(is_sighting(before) && is_sighting(after))) continue;
    ASSIGN_OR_RETURN(const auto frame, frames.Between(*before, *after, elapsed));
    if (frame) planned.push_back({&view, *frame, reach});
  }
  return absl::OkStatus();
}

}  // namespace

TrackView::TrackView(BlockPtr of, std::int32_t number) : block(std::move(of)), track(number) {
  for (const auto& [look, detection, box] : block->tracks[track])
    sightings.push_back({block->looks[look], detection, box});
}

std::vector<TimedBox> TrackView::Path() const {
  std::vector<TimedBox> path;
  path.reserve(sightings.size());
  for (const TrackSighting& sighting : sightings) path.push_back({sighting.elapsed, sighting.box});
  return path;
}

std::string TrackView::Label() const {
  LabelVotes votes;
  for (const TrackSighting& sighting : sightings)
    votes.Add(sighting.detection(), sighting.is_weak());
  return votes.winner();
}

const TrackSighting& TrackView::Best() const {
  return *std::ranges::max_element(sightings, {}, [](const TrackSighting& sighting) {
    return RankInTrack(sighting.detection(), sighting.is_weak());
  });
}

const CameraFrame* TrackView::LookBefore(double elapsed) const {
  const CameraFrame* nearest = nullptr;
  const auto search = [&](const auto& frames) {
    const auto next = std::ranges::lower_bound(frames, elapsed, {}, &CameraFrame::elapsed);
    if (next != frames.begin() && (!nearest || std::prev(next)->elapsed > nearest->elapsed))
      nearest = &*std::prev(next);
  };
  search(block->looks);
  search(closer_looks);
  return nearest;
}

const CameraFrame* TrackView::LookAfter(double elapsed) const {
  const CameraFrame* nearest = nullptr;
  const auto search = [&](const auto& frames) {
    const auto next = std::ranges::upper_bound(frames, elapsed, {}, &CameraFrame::elapsed);
    if (next != frames.end() && (!nearest || next->elapsed < nearest->elapsed)) nearest = &*next;
  };
  search(block->looks);
  search(closer_looks);
  return nearest;
}

TrackBoundary BoundaryIn(const Video& video, const TrackJob& job) {
  const Segment& segment = video.segment;
  return {job.shape, job.anchor, job.margin,
          segment.has_picture() ? static_cast<double>(segment.width) / segment.height : 1};
}

absl::Status LookCloser(std::span<TrackView> views, const TrackJob& job, BlockStore& blocks) {
  std::vector<TrackView*> open;
  for (TrackView& view : views) {
    if (job.looks_between && view.sightings.size() > 1) open.push_back(&view);
  }
  for (int round = 0; round < kCloserLookRounds && !open.empty(); ++round) {
    std::vector<CloserLook> planned;
    for (TrackView* view : std::exchange(open, {}))
      RETURN_IF_ERROR(PlanCloserLooks(*view, job, blocks.frames(), planned));
    std::vector<std::int64_t> handles;
    for (const CloserLook& look : planned) handles.push_back(look.frame.handle());
    RETURN_IF_ERROR(blocks.observer().Fetch(std::move(handles)));
    for (const auto& [view, frame, reach] : planned) {
      const ObservedFrame look{frame, blocks.observer().At(frame.handle())};
      InsertByTime(view->closer_looks, frame);
      if (const std::optional<std::size_t> place = DetectionOf(*view, views, look, reach))
        InsertByTime(view->sightings,
                     TrackSighting{look, *place, Ordered(look.seen->found[*place].box)});
      if (open.empty() || open.back() != view) open.push_back(view);
    }
  }
  return absl::OkStatus();
}

}  // namespace viva
