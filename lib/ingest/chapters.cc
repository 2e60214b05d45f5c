#include "ingest/chapters.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ingest/file_names.h"

namespace viva {
namespace {

constexpr double kDay = 86'400;
constexpr double kSlack = 1;  // Between the end of a chapter and the timecode of the next.
// Timecode that drops no frames parts from the time of day by a thousandth.
constexpr double kDrift = 90;

struct Chapter {
  const Video* video;
  std::optional<ChapterName> name;

  const std::optional<double>& timecode() const { return video->segment.capture.timecode; }
  double length() const { return video->ElapsedAt(video->segment.duration); }
};

// The seconds from one chapter's timecode to that of a later one, which may be past midnight.
std::optional<double> TimecodeStep(const Chapter& from, const Chapter& to) {
  if (!from.timecode() || !to.timecode()) return std::nullopt;
  double step = *to.timecode() - *from.timecode();
  if (step < 0) {
    step += kDay;
    // At NTSC's rates, a day of timecode that drops no frames is longer than a day.
    if (step < from.length() - kSlack) step += kDay / 1000;
  }
  return step > 0 && step < kDay / 2 ? std::optional(step) : std::nullopt;
}

// How far the timecode is past the time of day in the file, within half a day either way.
std::optional<double> TimecodeLead(const Chapter& chapter) {
  if (!chapter.timecode()) return std::nullopt;
  const absl::Duration start = chapter.video->segment.capture.start.value() - absl::UnixEpoch();
  return std::remainder(*chapter.timecode() - absl::ToDoubleSeconds(start), kDay);
}

bool IsNamedAsLater(const Chapter& chapter) {
  return chapter.name && chapter.name->counts_from_one && chapter.name->number > 1;
}

constexpr double kLeastZone = 1800;

// Some cameras give each chapter its own time, which the timecode then shows too.
bool TimecodeConfirmsTime(const Chapter& chapter) {
  const std::optional<double> lead = TimecodeLead(chapter);
  const auto agrees = [&](double drift) {
    return std::abs(std::remainder(lead.value() - drift, kLeastZone)) <= kSlack;
  };
  return lead && (agrees(0) || agrees(chapter.timecode().value() / 1001));
}

// Places the earliest chapter at hand, if its name says that others came before it.
LaterChapter PlaceFirst(const Chapter& chapter) {
  LaterChapter placed{chapter.video, chapter.video};
  const std::optional<double> lead = TimecodeLead(chapter);
  if (!lead || !IsNamedAsLater(chapter) || TimecodeConfirmsTime(chapter)) return placed;
  // Timecode is local, so against UTC a long lead may be that of the time zone.
  if (*lead > 0 && (chapter.video->segment.capture.is_local || *lead < kLeastZone)) {
    placed.seconds = *lead;
    placed.source = time_source::kTimecode;
  }
  return placed;
}

// `chapters` are of one recording, and in order.
void PlaceNamed(std::span<const Chapter> chapters, std::vector<LaterChapter>& found) {
  LaterChapter last = PlaceFirst(chapters[0]);
  if (last.seconds > 0) found.push_back(last);
  for (std::size_t i = 1; i < chapters.size(); ++i) {
    const Chapter& before = chapters[i - 1];
    const int steps = chapters[i].name.value().number - before.name.value().number;
    last.video = chapters[i].video;
    last.warning.clear();
    if (steps == 0) {  // A copy.
    } else if (const std::optional<double> step = TimecodeStep(before, chapters[i])) {
      last.seconds += *step;
      last.source = time_source::kTimecode;
    } else if (steps > 1 && !before.name.value().counts_from_one) {
      last = PlaceFirst(chapters[i]);
    } else {
      last.seconds += steps * before.length();
      last.source = time_source::kChapter;
      if (steps > 1) {
        last.warning = absl::StrCat(
            last.video->source, ": its time is a guess, since the chapter before it is missing");
      }
    }
    if (last.seconds > 0) found.push_back(last);
  }
}

// Two cameras may start in the same second, so a timecode must either go on from where another
// ends, or be the time of day, in a folder whose first chapter shows that.
void PlaceByTimecode(std::vector<Chapter> chapters, std::vector<LaterChapter>& found) {
  constexpr std::size_t kMostChapters = 1000;
  if (chapters.size() > kMostChapters) return;
  std::ranges::sort(chapters, {}, [](const Chapter& chapter) {
    const double lead = TimecodeLead(chapter).value();
    return lead < -kDrift ? lead + kDay : lead;
  });
  std::vector<LaterChapter> placed;
  for (const Chapter& chapter : chapters) {
    LaterChapter own{chapter.video, chapter.video, 0, time_source::kTimecode};
    for (std::size_t i = placed.size(); i-- > 0 && own.seconds == 0;) {
      const Chapter& before = chapters[i];
      const std::optional<double> step = TimecodeStep(before, chapter);
      if (!step) continue;
      const double gap = *step - before.length();
      const bool is_time_of_day =
          std::abs(TimecodeLead(before).value() - placed[i].seconds) <= kDrift &&
          FolderOfSource(before.video->source) == FolderOfSource(chapter.video->source);
      if (std::abs(gap) > kSlack && !(gap > 0 && is_time_of_day)) continue;
      own.first = placed[i].first;
      own.seconds = placed[i].seconds + *step;
    }
    placed.push_back(own);
    if (own.seconds > 0) found.push_back(own);
  }
}

}  // namespace

std::vector<LaterChapter> FindLaterChapters(std::span<const Video* const> videos) {
  // What the chapters of a recording share. The last is empty if their names say nothing.
  using Kind = std::tuple<std::string, int, int, int, std::string>;
  std::map<Kind, std::vector<Chapter>> recordings;
  for (const Video* video : videos) {
    const Segment& segment = video->segment;
    const Chapter chapter{video, ChapterInName(video->source)};
    if (!chapter.name && !chapter.timecode()) continue;
    recordings[{segment.capture.device, segment.width, segment.height, segment.track,
                chapter.name ? chapter.name->recording : ""}]
        .push_back(chapter);
  }
  std::vector<LaterChapter> found;
  for (auto& [kind, chapters] : recordings) {
    if (chapters[0].name) {
      std::ranges::sort(chapters, {}, [](const Chapter& one) { return one.name.value().number; });
      PlaceNamed(chapters, found);
    } else {
      PlaceByTimecode(std::move(chapters), found);
    }
  }
  return found;
}

bool IsLoneChapter(const Video& video, std::span<const Video* const> all) {
  const Chapter chapter{&video, ChapterInName(video.source)};
  if (!IsNamedAsLater(chapter) || TimecodeConfirmsTime(chapter) || PlaceFirst(chapter).seconds > 0)
    return false;
  const ChapterName& own = chapter.name.value();
  // Matching every name of a large table would be slow.
  const std::string_view digits = std::string_view(own.recording).substr(own.recording.size() - 4);
  return std::ranges::none_of(all, [&](const Video* other) {
    if (!absl::StrContains(other->source, digits)) return false;
    const std::optional<ChapterName> name = ChapterInName(other->source);
    // A chapter with another time shows that this camera gives each its own.
    return name && name->recording == own.recording &&
           (name->number < own.number ||
            other->segment.capture.start != video.segment.capture.start);
  });
}

}  // namespace viva
