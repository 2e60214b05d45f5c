#include "export/frame_locator.h"

#include <algorithm>
#include <ranges>

#include "core/status.h"
#include "plan/planner.h"
#include "video/video_source.h"

namespace viva {
namespace {

// Adds the tables that the query reads, in the order of FROM.
void AddTablesRead(const QueryNode& query, const Catalog& catalog,
                   std::vector<const Table*>& tables) {
  for (const SourceNode& source : query.from) {
    if (const auto table = TableIn(catalog, source); table.ok()) tables.push_back(*table);
    for (const auto& inner : source.subqueries) AddTablesRead(*inner, catalog, tables);
  }
}

// The number of frames that begin at or before `time`.
std::uint32_t FramesBy(const Timeline& timeline, double time) {
  const auto frames = std::views::iota(std::size_t{0}, timeline.frames());
  return std::ranges::partition_point(frames,
                                      [&](std::size_t i) { return timeline.Time(i) <= time; }) -
         frames.begin();
}

}  // namespace

const Video* FrameLocator::Find(std::string_view source) {
  if (by_source_.empty() && data_.catalog) {
    std::vector<const Table*> tables;
    if (data_.query) AddTablesRead(NodeOf(*data_.query), *data_.catalog, tables);
    std::ranges::reverse_copy(data_.catalog->AllTables(), std::back_inserter(tables));
    for (const Table* table : tables) {
      for (const Video& video : table->videos) by_source_.emplace(video.source, &video);
    }
  }
  const auto found = by_source_.find(source);
  return found == by_source_.end() ? nullptr : found->second;
}

absl::StatusOr<const Video*> FrameLocator::VideoOf(const FrameRef& frame) const {
  const Video* video = data_.catalog ? data_.catalog->FindVideo(frame.video_id) : nullptr;
  if (!video || frame.frame_number < 0 || frame.frame_number >= video->segment.frames)
    return QueryError("a frame to decode is not from this result");
  return video;
}

absl::StatusOr<const Timeline*> FrameLocator::TimelineOf(const Video& video) {
  if (!timelines_.contains(video.id)) {
    ASSIGN_OR_RETURN(timelines_[video.id], LoadTimeline(video, video_source_));
  }
  return &timelines_.at(video.id);
}

absl::StatusOr<Cut> FrameLocator::FramesOf(const Window& window) {
  Cut cut{Find(window.video)};
  if (!cut.video) return QueryError("no table has the video ", window.video);
  ASSIGN_OR_RETURN(cut.timeline, TimelineOf(*cut.video));
  cut.first = std::max(1U, FramesBy(*cut.timeline, window.start + kRounding)) - 1;
  cut.end = std::max(cut.first + 1, FramesBy(*cut.timeline, window.end - kRounding));
  cut.from = cut.timeline->Time(cut.first);
  cut.until = cut.timeline->Time(cut.end);
  const double from = std::max(cut.from, window.start);
  const double until = std::min(cut.until, window.end);
  if (until - from > kRounding) std::tie(cut.from, cut.until) = std::pair(from, until);
  return cut;
}

absl::StatusOr<FrameRef> FrameLocator::RowAt(const FrameRef& frame) {
  ASSIGN_OR_RETURN(const Video* video, VideoOf(frame));
  ASSIGN_OR_RETURN(const Timeline* timeline, TimelineOf(*video));
  const std::optional<double> fps = data_.catalog->TableOf(*video).fps;
  const bool is_row = !fps || timeline->IsSampled(frame.frame_number, *fps);
  return FrameRef{video->id,
                  is_row ? frame.frame_number : timeline->RowBefore(frame.frame_number, fps)};
}

absl::StatusOr<Window> FrameLocator::WindowOf(const FrameRef& frame) {
  ASSIGN_OR_RETURN(const Video* video, VideoOf(frame));
  ASSIGN_OR_RETURN(const Timeline* timeline, TimelineOf(*video));
  const std::optional<double> fps = data_.catalog->TableOf(*video).fps;
  std::size_t next = frame.frame_number + 1;
  while (fps && next < timeline->frames() && !timeline->IsSampled(next, *fps)) ++next;
  return Window{video->source, timeline->Time(frame.frame_number), timeline->Time(next)};
}

}  // namespace viva
