#include "ingest/start_times.h"

#include <cmath>
#include <map>
#include <optional>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/times.h"
#include "ingest/chapters.h"
#include "ingest/file_names.h"
#include "video/frame_source_segment.h"

namespace viva {
namespace {

// Between a time in a name and one in a header that were taken at the same moment.
constexpr absl::Duration kTolerance = absl::Seconds(2);

struct Start {
  std::optional<absl::Time> time;
  std::string source;
};

// The catalog keeps microseconds.
absl::Duration RoundedSeconds(double seconds) {
  return absl::Microseconds(std::round(seconds * 1e6));
}

absl::Duration LengthOf(const Video& video) {
  return RoundedSeconds(video.ElapsedAt(video.segment.duration));
}

Start StartAt(WrittenDate date, std::string_view source, absl::TimeZone zone) {
  const absl::TimeZone::CivilInfo shown = absl::UTCTimeZone().At(date.time);
  const LocalTime local{shown.cs, absl::ToInt64Microseconds(shown.subsecond)};
  return {date.is_local ? Resolve(local, zone) : date.time, std::string(source)};
}

// A header does not say whether its time is that of the end, or local. A name that was made from
// the same clock does, as on many dashcams.
Start HeaderStart(const Video& video, WrittenDate header, std::optional<WrittenDate> named,
                  absl::TimeZone zone) {
  std::string_view source = time_source::kCreationTime;
  if (!named || !named->is_local) return StartAt(header, source, zone);
  std::optional<absl::Duration> offset = OffsetBetween(named->time, header.time, kTolerance);
  if (!offset) {
    const absl::Time start = header.time - LengthOf(video);
    offset = OffsetBetween(named->time, start, kTolerance);
    if (offset) std::tie(header.time, source) = std::pair(start, time_source::kEndTime);
  }
  header.is_local |= offset == absl::ZeroDuration();
  return StartAt(header, source, zone);
}

// The start of a video, whatever other chapters there are.
Start OwnStart(const Video& video, const StartOptions& options) {
  const Capture& capture = video.segment.capture;
  const NamedDate named = IsFrameSource(video.segment) ? NamedDate() : DateInName(video.source);
  // The date of a photo's last change is that of its capture only if nothing says otherwise.
  if (capture.start && !(named.date && capture.source == time_source::kExifModified)) {
    const WrittenDate date{*capture.start, capture.is_local};
    // A segment of format 1 names no source.
    if (capture.source.empty() || capture.source == time_source::kCreationTime)
      return HeaderStart(video, date, named.date, options.zone);
    // Some Android apps stamp the start after all, which the name then shows.
    const WrittenDate header{date.time + LengthOf(video), date.is_local};
    if (capture.source == time_source::kEndTime && named.date &&
        OffsetBetween(named.date->time, header.time, kTolerance / 2) &&
        !OffsetBetween(named.date->time, date.time, kTolerance))
      return StartAt(header, time_source::kCreationTime, options.zone);
    return StartAt(date, capture.source, options.zone);
  }
  if (named.date) return StartAt(*named.date, time_source::kFileName, options.zone);
  if (!options.were_just_recorded) return {};
  return {absl::FromUnixMicros(video.stamp.modified / 1000) - LengthOf(video),
          std::string(time_source::kFileTime)};
}

// Whether two videos are cameras of a file that gives one time for both. A start that is reckoned
// from the end must not depend on each camera's length.
bool SharesStart(const Video& first, const Video& other) {
  const Capture& capture = other.segment.capture;
  return first.Address() == other.Address() &&
         (capture.start == first.segment.capture.start || capture.source == time_source::kEndTime);
}

bool MayBeChapter(const Video& video) {
  return video.segment.capture.start && !video.recording && video.segment.frames > 1 &&
         video.segment.capture.source != time_source::kFrameStamp;
}

// Why the video's start may be wrong or is missing, if the user can mend that.
std::string_view DoubtOf(const Video& video, std::span<const Video* const> all) {
  if (MayBeChapter(video) && IsLoneChapter(video, all)) {
    return "its time may be that at which its recording began, since it is a later chapter with no "
           "usable timecode. The earlier chapters, or recorded_at, can give its own";
  }
  if (!video.segment.capture.start && !IsFrameSource(video.segment) &&
      DateInName(video.source).is_ambiguous) {
    return "the date in its name is not used, since either the day or the month may come first. "
           "recorded_at can give its time";
  }
  return "";
}

}  // namespace

std::vector<std::string> SettleStarts(std::span<Video* const> ingested, const Table& table,
                                      const absl::flat_hash_set<std::string>& gone,
                                      const StartOptions& options, CatalogEdit& edit) {
  std::vector<std::string> warnings;
  absl::flat_hash_map<std::string_view, Video*> by_source;
  std::map<absl::Time, std::vector<const Video*>> by_time;
  std::vector<const Video*> all;
  for (Video* video : ingested) {
    if (video->recording) continue;
    const Start start = !all.empty() && SharesStart(*all.back(), *video)
                            ? Start{all.back()->start, all.back()->start_source}
                            : OwnStart(*video, options);
    std::tie(video->start, video->start_source) = std::tie(start.time, start.source);
    by_source[video->source] = video;
    all.push_back(video);
    if (MayBeChapter(*video)) by_time[video->segment.capture.start.value()].push_back(video);
  }
  absl::flat_hash_set<std::string> dated = options.dated;
  for (const Video& video : table.videos) {
    if (video.metadata.contains(kRecordedAt) && by_source.contains(video.source))
      dated.insert(video.source);
    if (!MayBeChapter(video) || by_source.contains(video.source) || gone.contains(video.source))
      continue;
    all.push_back(&video);
    const auto alike = by_time.find(video.segment.capture.start.value());
    if (alike != by_time.end()) alike->second.push_back(&video);
  }

  for (const Video* video : ingested) {
    if (video->segment.track > 0 || dated.contains(video->source)) continue;
    if (const std::string_view doubt = DoubtOf(*video, all); !doubt.empty())
      warnings.push_back(absl::StrCat(video->source, ": ", doubt));
  }

  for (const auto& [time, videos] : by_time) {
    const std::vector<LaterChapter> chapters = FindLaterChapters(videos);
    absl::flat_hash_set<const Video*> touched;  // Recordings, by their first chapters.
    for (const LaterChapter& chapter : chapters) {
      if (by_source.contains(chapter.video->source) || by_source.contains(chapter.first->source))
        touched.insert(chapter.first);
    }
    for (const auto& [video, first, seconds, source, warning] : chapters) {
      if (!touched.contains(first)) continue;
      // The first chapter may have been ingested in another zone, and the others must follow it.
      const bool is_settled = first->start && first->start_source != time_source::kTimecode &&
                              first->start_source != time_source::kChapter;
      const absl::Time start =
          (is_settled ? first->start : OwnStart(*first, options).time).value() +
          RoundedSeconds(seconds);
      if (!warning.empty() && !dated.contains(video->source)) warnings.push_back(warning);
      Video stored = *video;
      const auto fresh = by_source.find(video->source);
      Video& changed = fresh == by_source.end() ? stored : *fresh->second;
      const bool is_same = changed.start == start && changed.start_source == source;
      changed.start = start;
      changed.start_source = source;
      if (fresh == by_source.end() && !is_same) edit.Put(ToEntry(stored, table.id));
    }
  }
  return warnings;
}

void KeepStart(const Video& old, Video& video) {
  const bool is_from_outside =
      old.start_source == time_source::kFileTime ||
      (old.start_source == time_source::kFileName && old.segment.id == video.segment.id);
  // Touching or moving a file changes its time of writing, but not when it was recorded.
  const bool is_only_touched =
      video.start_source == time_source::kFileTime && old.segment.id == video.segment.id;
  if (is_from_outside && (!video.start || is_only_touched))
    std::tie(video.start, video.start_source) = std::tie(old.start, old.start_source);
}

}  // namespace viva
