#include "exec/temporal/tracking/row_events.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/detection.h"
#include "core/interrupt.h"
#include "exec/temporal/tracking/track_view.h"

namespace viva {
namespace {

// A thing that lingers at the boundary is followed this many blocks each way: ten minutes.
constexpr int kMostBlocksFollowed = 30;
// It lingers if it stays within the margin this long before and after a block's border.
constexpr double kLingerSeconds = 1.5;
// A crossing's speed is measured this long before and after it.
constexpr double kSpeedSeconds = 1;

Value TimestampIn(const Video& video, double time) {
  const std::optional<absl::Time> start = video.Start();
  if (!start) return {};
  return absl::FromUnixMicros(absl::ToUnixMicros(*start) +
                              std::llround(video.ElapsedAt(time) * 1e6));
}

// Writes what one track does in the wanted rows of its block.
class RowEventWriter {
 public:
  RowEventWriter(TrackView& view, const Rows& wanted, RowElements& out, const TrackJob& job,
                 BlockStore& store, TrackStitcher& stitcher)
      : view_(view),
        block_(*view.block),
        wanted_(wanted),
        out_(out),
        job_(job),
        store_(store),
        stitcher_(stitcher),
        file_start_(store.frames().files().StartOf(block_.video())),
        label_(view.Label()) {}

  absl::Status WriteSightings() {
    for (const TrackSighting& sighting : view_.sightings) {
      if (block_.Owns(sighting))
        RETURN_IF_ERROR(Write(sighting, {.from = sighting.elapsed, .until = EndOf(sighting)}));
    }
    return absl::OkStatus();
  }

  absl::Status WriteStays() {
    const TrackBoundary zone = BoundaryIn(block_.video(), job_);
    const auto stays_from = [&](double from) {
      return zone.Stays(view_.Path(), EndOf(view_.sightings.back()), from,
                        block_.until - kBlockBorderSlack);
    };
    const double start = block_.first_row.elapsed - kBlockBorderSlack;
    ASSIGN_OR_RETURN(std::vector<ZoneStay> stays, Settle(zone, [&] { return stays_from(start); }));
    if (job_.within && !stays.empty()) {
      if (!stays.front().enters) stays = stays_from(-INFINITY).events;
      RETURN_IF_ERROR(stitcher_.CutVisits(block_, stays));
    }
    for (const ZoneStay& stay : stays) {
      if (stay.from >= start) RETURN_IF_ERROR(Write(view_.sightings[stay.sighting], stay));
    }
    return absl::OkStatus();
  }

  absl::Status WriteCrossings(const std::optional<GroundPlane>& ground) {
    const TrackBoundary line = BoundaryIn(block_.video(), job_);
    const TrackSighting best = view_.Best();
    // A crossing lies at the first frame past the line, so the block has those that come after the
    // frame before its own, and up to its last.
    const CameraFrames& frames = store_.frames();
    ASSIGN_OR_RETURN(const auto timing, frames.TimingOf(block_.video()));
    const auto elapsed_at = [&](std::int64_t frame) {
      return frames.At(block_.video(), *timing, frame).elapsed + kBlockBorderSlack;
    };
    ASSIGN_OR_RETURN(const double from, frames.ElapsedBefore(block_.first_row));
    const auto find = [&] {
      return line.Crossings(view_.Path(), from + kBlockBorderSlack,
                            elapsed_at(block_.end_frame - 1));
    };
    ASSIGN_OR_RETURN(const std::vector<LineCrossing> crossings, Settle(line, find));
    for (const auto& [elapsed, direction] : crossings) {
      const std::int64_t past = *std::ranges::upper_bound(
          std::views::iota(block_.first_row.number, block_.end_frame), elapsed, {}, elapsed_at);
      const double time = timing->timeline.Time(past);
      Value::List* elements = ElementsAt(file_start_ + time);
      if (!elements) continue;
      ASSIGN_OR_RETURN(const std::int64_t id, Id());
      elements->emplace_back(Value::Struct{
          .values = {id, label_, direction, time, TimestampIn(block_.video(), time),
                     FrameRef{best.video->id, best.number},
                     BoxStructOf(Ordered(best.detection().box)), best.detection().score,
                     ground ? SpeedAt(elapsed, *ground) : Value()}});
    }
    return absl::OkStatus();
  }

 private:
  // The time in the block's video. One in the gap before the next file is that of its last frame.
  double TimeOf(double elapsed) const {
    const double duration = block_.video().segment.duration;
    return std::clamp(elapsed - file_start_, block_.first_row.time,
                      std::max(block_.rows.back().time, duration - kBlockBorderSlack));
  }

  double ClockOf(const CameraFrame& frame) const {
    return frame.elapsed - frame.time + frame.video->ElapsedAt(frame.time);
  }

  // A sighting lasts until the next look, and no longer than its row or into a pause.
  double EndOf(const TrackSighting& sighting) const {
    const CameraFrame* next = view_.LookAfter(sighting.elapsed);
    double end = sighting.video->segment.duration;
    if (next && next->video == sighting.video) end = next->time;
    if (const auto timing = store_.frames().TimingOf(*sighting.video); timing.ok()) {
      const Timeline& timeline = (*timing)->timeline;
      end = std::min(end, timeline.Time((*timing)->EndOf(sighting.number)));
      end = timeline.EndBeforePause(sighting.number, end);
    }
    return sighting.elapsed - sighting.time + std::max(end, sighting.time);
  }

  // Null unless the row on screen then is wanted.
  Value::List* ElementsAt(double elapsed) const {
    const auto next = std::ranges::upper_bound(block_.rows, elapsed + kBlockBorderSlack, {},
                                               &CameraFrame::elapsed);
    const auto row =
        static_cast<std::uint32_t>(std::max<std::ptrdiff_t>(next - block_.rows.begin(), 1) - 1);
    return std::ranges::binary_search(wanted_, row) ? &out_[row] : nullptr;
  }

  absl::StatusOr<std::int64_t> Id() {
    if (!id_) {
      ASSIGN_OR_RETURN(id_, stitcher_.IdOf(block_, view_.track));
    }
    return id_.value_or(0);
  }

  absl::Status Write(const TrackSighting& sighting, const ZoneStay& span) {
    Value::List* elements = ElementsAt(span.from);
    if (!elements) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::int64_t id, Id());
    const Video& video = block_.video();
    const double time =
        span.from == sighting.elapsed && block_.Owns(sighting) ? sighting.time : TimeOf(span.from);
    const double end = std::max(time, std::min(span.until - file_start_, video.segment.duration));
    const bool is_stay = job_.output == TrackJob::Output::kStays;
    Detection found = sighting.detection();
    found.track_id.reset();
    elements->emplace_back(Value::Struct{
        .values = {id, label_, std::move(found),
                   sighting.is_weak() || (is_stay && !span.is_seen_inside),
                   BoxStructOf(sighting.box), FrameRef{sighting.video->id, sighting.number},
                   video.source, time, end - time, TimestampIn(video, time), span.from, span.until,
                   ClockOf(sighting), span.enters}});
    return absl::OkStatus();
  }

  Value SpeedAt(double elapsed, const GroundPlane& ground) const {
    const std::vector<TrackSighting>& all = view_.sightings;
    std::vector<TimedBox> near;
    for (std::size_t i = 0; i < all.size(); ++i) {
      const bool ends_the_step = all[std::max<std::size_t>(i, 1) - 1].elapsed <= elapsed &&
                                 elapsed <= all[std::min(i + 1, all.size() - 1)].elapsed;
      if (ends_the_step || std::abs(all[i].elapsed - elapsed) <= kSpeedSeconds)
        near.push_back({ClockOf(all[i]), all[i].box});
    }
    const std::optional<GroundTravel> travel = ground.Measure(near, job_.anchor);
    return travel && travel->speed ? Value(*travel->speed) : Value();
  }

  // Whether the track stays at the boundary while it passes into a neighbouring block. Blocks may
  // smooth a resting thing differently, and so disagree on which side of the boundary it is.
  bool LingersAt(double border, const TrackBoundary& boundary) const {
    const std::vector<TrackSighting>& all = view_.sightings;
    const auto next = std::ranges::lower_bound(all, border, {}, &CameraFrame::elapsed);
    if (next == all.begin() || next == all.end()) return false;
    const auto around = [&](double seconds) {
      return std::ranges::lower_bound(all, border + seconds, {}, &CameraFrame::elapsed);
    };
    return std::none_of(std::min(around(-kLingerSeconds), next - 1),
                        std::max(around(kLingerSeconds), next + 1),
                        [&](const TrackSighting& one) { return boundary.IsClear(one.box); });
  }

  // Puts the next part of the track on one side, as its own block has it, in place of any margin
  // there, and moves `part` to it. It is reset if the view already has the track's end.
  absl::Status Extend(std::optional<TrackPart>& part, bool later) {
    const TrackPart from = part.value_or(TrackPart());
    part.reset();
    ASSIGN_OR_RETURN(const BlockPtr block,
                     from.block == block_.key() ? view_.block : store_.Get(from.block));
    const BlockTrack& steps = block->tracks[from.track];
    const double unseen =
        later ? block->looks.back().elapsed - block->looks[steps.back().look].elapsed
              : block->looks[steps.front().look].elapsed - block->looks.front().elapsed;
    if (unseen > job_.settings.max_gap) return absl::OkStatus();
    ASSIGN_OR_RETURN(part, later ? stitcher_.Later(*block, from.track) : stitcher_.Earlier(from));
    if (!part) return absl::OkStatus();
    ASSIGN_OR_RETURN(const BlockPtr other, store_.Get(part->block));
    std::vector<TrackSighting> more = TrackView(other, part->track).sightings;
    std::vector<TrackSighting>& known = view_.sightings;
    std::erase_if(more, [&](const TrackSighting& one) { return !other->Owns(one); });
    if (more.empty()) return absl::OkStatus();
    std::erase_if(known, [&](const TrackSighting& one) {
      return later ? !other->IsBefore(one) : one.elapsed < other->until;
    });
    known.insert(later ? known.end() : known.begin(), more.begin(), more.end());
    return absl::OkStatus();
  }

  // The events that `find` gives, once it has seen enough of the track.
  template <typename Find>
  auto Settle(const TrackBoundary& boundary, const Find& find)
      -> absl::StatusOr<decltype(find().events)> {
    std::optional<TrackPart> first = TrackPart{block_.key(), view_.track};
    std::optional<TrackPart> last = first;
    if (LingersAt(block_.until, boundary)) RETURN_IF_ERROR(Extend(last, true));
    if (LingersAt(block_.first_row.elapsed, boundary)) RETURN_IF_ERROR(Extend(first, false));
    for (int back = 0, forth = 0;;) {
      auto found = find();
      if (found.needs_later && last && forth++ < kMostBlocksFollowed) {
        RETURN_IF_ERROR(Extend(last, true));
      } else if (found.needs_earlier && first && back++ < kMostBlocksFollowed) {
        RETURN_IF_ERROR(Extend(first, false));
      } else {
        return std::move(found.events);
      }
    }
  }

  TrackView& view_;
  const TrackBlock& block_;
  const Rows& wanted_;
  RowElements& out_;
  const TrackJob& job_;
  BlockStore& store_;
  TrackStitcher& stitcher_;
  const double file_start_;
  const std::string label_;
  std::optional<std::int64_t> id_;
};

}  // namespace

absl::StatusOr<std::vector<RowElements>> RowEventsOf(std::span<const BlockPtr> blocks,
                                                     std::span<const Rows> rows,
                                                     const TrackJob& job, BlockStore& store,
                                                     TrackStitcher& stitcher) {
  using enum TrackJob::Output;
  std::optional<GroundPlane> ground;
  if (!job.ground.picture.empty()) {
    ASSIGN_OR_RETURN(ground, GroundPlane::Of(job.ground));
  }
  std::vector<TrackView> views;
  for (const BlockPtr& block : blocks) {
    for (std::int32_t track = 0; track < block->real_tracks; ++track)
      views.emplace_back(block, track);
  }
  if (job.output != kSightings) RETURN_IF_ERROR(LookCloser(views, job, store));

  std::vector<RowElements> all;
  auto view = views.begin();
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    RowElements& out = all.emplace_back(blocks[i]->rows.size());
    for (; view != views.end() && view->block == blocks[i]; ++view) {
      CheckInterrupt();
      RowEventWriter writer(*view, rows[i], out, job, store, stitcher);
      if (job.output == kSightings) RETURN_IF_ERROR(writer.WriteSightings());
      if (job.output == kCrossings) RETURN_IF_ERROR(writer.WriteCrossings(ground));
      if (job.output == kStays) RETURN_IF_ERROR(writer.WriteStays());
    }
  }
  return all;
}

}  // namespace viva
