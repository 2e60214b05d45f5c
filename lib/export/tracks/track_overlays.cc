#include "export/tracks/track_overlays.h"

#include <algorithm>
#include <set>

#include "core/status.h"

namespace viva {
namespace {

constexpr double kTrailSeconds = 4;

std::string_view RowsInWords(TrackingCall::Kind kind) {
  switch (kind) {
    case TrackingCall::Kind::kTracks: return "Tracks";
    case TrackingCall::Kind::kCrossings: return "Crossings";
    case TrackingCall::Kind::kVisits: return "Visits";
  }
  return "";
}

bool IsOnPath(const VideoPath& path, double from, double until) {
  return path.start() < until - kRounding && from < path.end - kRounding;
}

}  // namespace

TrackOverlays::TrackOverlays(TrackedRows tracked)
    : tracked_(std::move(tracked)), tallies_(tracked_.calls.size()) {
  std::set<std::tuple<std::optional<absl::Time>, std::string_view, std::int64_t>> recorded;
  const auto enter = [&](const Video& video, std::size_t call) -> InVideo& {
    recorded.emplace(video.Start(), video.source, video.id);
    InVideo& in = videos_[video.id];
    if (std::ranges::count(in.calls, call) == 0) in.calls.push_back(call);
    return in;
  };
  for (const TrackedRows::Thing& thing : tracked_.things) {
    for (const VideoPath& path : thing.paths)
      enter(*path.video, thing.call).paths.emplace_back(&thing, &path);
  }
  for (const auto& row : tracked_.rows) {
    if (row) enter(*row->video, row->call);
  }
  for (std::size_t order = 0; const auto& [start, source, id] : recorded) {
    videos_[id].order = order++;
    std::ranges::sort(videos_[id].calls);
  }

  for (const auto& row : tracked_.rows) {
    if (!row) continue;
    Tally& tally = tallies_[row->call];
    const Instant start(videos_[row->video->id].order, row->time);
    tally.starts.push_back(start);
    const std::vector<TrackedRows::Stretch> stretches = tracked_.StretchesOf(*row);
    tally.ends.push_back(
        stretches.empty()
            ? Instant(start.first, row->time + row->duration)
            : Instant(videos_[stretches.back().path->video->id].order, stretches.back().until));
    if (!row->direction.empty()) tally.by_direction[row->direction].push_back(start);
  }
  for (Tally& tally : tallies_) {
    std::ranges::sort(tally.starts);
    std::ranges::sort(tally.ends);
    for (auto& [direction, starts] : tally.by_direction) std::ranges::sort(starts);
  }
}

Overlay TrackOverlays::During(const Video& video, double from, double until) const {
  const auto in = videos_.find(video.id);
  if (in == videos_.end()) return {};
  Overlay overlay{.boundaries = BoundariesIn(video)};
  for (const auto& [thing, path] : in->second.paths) {
    if (!IsOnPath(*path, from, until)) continue;
    const Point anchor = tracked_.calls[thing->call].anchor;
    overlay.things.push_back({thing->number, thing->label, path->BoxAt(from),
                              path->Trail(from - kTrailSeconds, from, anchor)});
  }
  for (const std::size_t call : in->second.calls)
    AddCounts(call, {in->second.order, until - kRounding}, overlay.counts);
  return overlay;
}

Overlay TrackOverlays::OfRow(std::size_t row, const Video& video, double time) const {
  if (row >= tracked_.rows.size()) return {};
  const std::optional<TrackedRows::Row>& found = tracked_.rows[row];
  if (!found) return {};
  const TrackedRows::Thing& thing = tracked_.things[found->thing];
  Overlay overlay{.boundaries = {BoundaryOf(found->call)}};
  for (const VideoPath& path : thing.paths) {
    if (path.video->id != video.id) continue;
    overlay.things.push_back(
        {thing.number, thing.label, path.BoxAt(std::min(time, path.end)),
         path.Trail(path.start(), path.steps.back().time, tracked_.calls[found->call].anchor)});
  }
  return overlay;
}

std::vector<Overlay::Boundary> TrackOverlays::BoundariesIn(const Video& video) const {
  std::vector<Overlay::Boundary> boundaries;
  if (const auto in = videos_.find(video.id); in != videos_.end()) {
    for (const std::size_t call : in->second.calls) boundaries.push_back(BoundaryOf(call));
  }
  return boundaries;
}

Overlay::Boundary TrackOverlays::BoundaryOf(std::size_t call) const {
  const Shape& shape = tracked_.calls[call].shape;
  if (tracked_.calls.size() == 1 || shape.empty()) return {shape};
  return {shape, absl::StrCat(shape.size() == 2 ? "line " : "zone ", call + 1)};
}

void TrackOverlays::AddCounts(std::size_t call, Instant now,
                              std::vector<Overlay::Count>& counts) const {
  const auto passed = [&](const std::vector<Instant>& instants) {
    return std::ranges::lower_bound(instants, now) - instants.begin();
  };
  const Tally& tally = tallies_[call];
  const TrackingCall::Kind kind = tracked_.calls[call].kind;
  const std::string name = BoundaryOf(call).name;
  counts.push_back({absl::StrCat(RowsInWords(kind), name.empty() ? "" : " of ", name),
                    absl::StrCat(passed(tally.starts), " of ", tally.starts.size())});
  for (const auto& [direction, starts] : tally.by_direction)
    counts.push_back({direction, absl::StrCat(passed(starts))});
  if (kind == TrackingCall::Kind::kVisits)
    counts.push_back({"inside", absl::StrCat(passed(tally.starts) - passed(tally.ends))});
}

absl::StatusOr<std::shared_ptr<const TrackOverlays>> internal::TrackOverlayCache::Get(
    const Result& result, const ResultData& data, const RunOptions& options) {
  {
    const MutexLock lock(mutex_);
    if (overlays_) return overlays_;
  }
  // The lock is not held meanwhile, since the query calls back into the caller's code.
  ASSIGN_OR_RETURN(TrackedRows tracked, TrackedRows::Of(result, data, options));
  const auto overlays = std::make_shared<const TrackOverlays>(std::move(tracked));
  const MutexLock lock(mutex_);
  return overlays_ = overlays;
}

Footage::Footage(const Result& result)
    : result_(result), overlays_(std::make_shared<internal::TrackOverlayCache>()) {}

bool Footage::has_tracks() const {
  const std::vector<TrackingCall> calls =
      data().query ? TrackingCallsIn(NodeOf(*data().query)) : std::vector<TrackingCall>();
  const auto is_tracks = [](const auto& call) { return call.kind == TrackingCall::Kind::kTracks; };
  return calls.empty() ? PathColumnOf(result_).has_value() : std::ranges::all_of(calls, is_tracks);
}

}  // namespace viva
