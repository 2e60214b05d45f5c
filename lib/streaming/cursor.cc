#include "streaming/cursor.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/time/clock.h"
#include "core/packing.h"

namespace viva {

Cursor Cursor::AtEndOf(const Table& table) {
  return Cursor().Advanced(table, std::numeric_limits<double>::infinity());
}

Cursor::Mark Cursor::In(const Video& video) const {
  if (video.arrival > newest_) return {};
  const std::int64_t all = video.segment.frames;
  const auto mark = marks_.find(video.arrival);
  // A recording whose end is erased gets shorter.
  if (mark != marks_.end())
    return {std::min(all, mark->second.frame), std::min(all, mark->second.held)};
  // The video was read to its end, but an upload may have gone on since.
  std::int64_t read = all;
  if (video.upload) {
    const std::vector<Upload::Step>& steps = video.upload->steps;
    const auto next = std::ranges::upper_bound(steps, latest_entry_, {}, &Upload::Step::entry);
    if (next != steps.end()) read = std::min(all, next->frames_before);
  }
  return {read, read};
}

Cursor Cursor::Advanced(const Table& table, double most_seconds) const {
  Cursor later;
  later.newest_ = newest_;
  later.latest_entry_ = latest_entry_;
  std::vector<const Video*> videos;
  for (const Video& video : table.videos) {
    later.latest_entry_ = std::max(later.latest_entry_, video.id);
    if (video.arrival > newest_ || marks_.contains(video.arrival) ||
        (video.upload && In(video).frame < video.segment.frames))
      videos.push_back(&video);
  }
  std::ranges::sort(videos, {}, &Video::arrival);
  for (const Video* video : videos) {
    if (most_seconds <= 0 && video->arrival > newest_) break;
    const std::int64_t begin = In(*video).frame;
    FrameSpan span{video, begin, std::max(begin, FramesReady(*video))};
    const double seconds = SecondsIn(span);
    if (seconds > std::max(0.0, most_seconds))
      span.end = span.begin + std::llround(std::ceil(static_cast<double>(span.end - span.begin) *
                                                     std::max(0.0, most_seconds) / seconds));
    most_seconds -= seconds;
    later.newest_ = std::max(later.newest_, video->arrival);
    if (span.end < video->segment.frames || (video->recording && video->recording->open_until))
      later.marks_[video->arrival] = {span.end, span.end};
  }
  return later;
}

std::vector<FrameSpan> Cursor::Until(const Cursor& later, const Table& table, bool and_held) const {
  std::vector<FrameSpan> spans;
  for (const Video& video : table.videos) {
    const FrameSpan span{&video, and_held ? In(video).held : In(video).frame,
                         later.In(video).frame};
    if (span.begin < span.end) spans.push_back(span);
  }
  return spans;
}

std::string Cursor::Pack() const {
  std::string bytes;
  Put(bytes, newest_);
  Put<std::uint32_t>(bytes, marks_.size());
  for (const auto& [arrival, mark] : marks_) {
    for (const std::int64_t number : {arrival, mark.frame, mark.held}) Put(bytes, number);
  }
  Put(bytes, latest_entry_);
  return Seal(std::move(bytes));
}

std::optional<Cursor> Cursor::Unpack(std::string_view sealed) {
  ByteReader in(Unseal(sealed).value_or(""));
  Cursor cursor;
  cursor.newest_ = in.Get<std::int64_t>();
  for (auto left = in.Get<std::uint32_t>(); left > 0 && in.ok(); --left) {
    const auto arrival = in.Get<std::int64_t>();
    const Mark mark = cursor.marks_[arrival] = {in.Get<std::int64_t>(), in.Get<std::int64_t>()};
    in.Require(0 <= mark.held && mark.held <= mark.frame);
  }
  // A cursor of format 1 ends here.
  if (ByteReader rest(in.Rest()); in.ok()) cursor.latest_entry_ = rest.Get<std::int64_t>();
  return in.ok() ? std::optional(std::move(cursor)) : std::nullopt;
}

std::int64_t FramesReady(const Video& video) {
  const bool holds = video.upload && absl::Now() < video.upload->held_until;
  return video.segment.frames - (holds ? video.upload->held_frames : 0);
}

double SecondsIn(const FrameSpan& span) {
  return span.video->segment.duration * static_cast<double>(span.end - span.begin) /
         static_cast<double>(span.video->segment.frames);
}

double SecondsIn(const std::vector<FrameSpan>& spans) {
  double seconds = 0;
  for (const FrameSpan& span : spans) seconds += SecondsIn(span);
  return seconds;
}

}  // namespace viva
