#include "exec/temporal/tracking/camera_files.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/bytes.h"

namespace viva {
namespace {

// Names and containers give a start in whole seconds, and a recorder may drop a few frames.
constexpr absl::Duration kLongestFileGap = absl::Seconds(2);

constexpr std::string_view kCameraColumn = "camera";
constexpr auto kCameraWords =
    std::to_array<std::string_view>({"cam", "camera", "ch", "chn", "channel", "ipc", "stream"});
constexpr std::string_view kDecimalDigits = "0123456789";

// Whether the number at `begin` in a file's name tells cameras apart, as in cam_2 or door2_0800.
bool NumbersACamera(std::string_view name, std::size_t begin, std::size_t end) {
  std::string_view before = name.substr(0, begin);
  const bool is_joined = !before.empty() && absl::ascii_isalpha(before.back());
  if (!is_joined && !before.empty()) before.remove_suffix(1);
  std::size_t letters = 0;
  while (letters < before.size() && absl::ascii_isalpha(before[before.size() - 1 - letters]))
    ++letters;
  if (end - begin > 3) return false;
  return std::ranges::count(kCameraWords, before.substr(before.size() - letters)) > 0 ||
         (is_joined && letters > 1 && name.find_first_of(kDecimalDigits, end) != name.npos);
}

// What the names of one camera's files have in common: all but the numbers that count or tell the
// time. A name without a number is no series, and says nothing.
std::string SeriesOfName(std::string_view name) {
  name = name.substr(0, name.rfind('.'));
  if (name.find_first_of(kDecimalDigits) == name.npos) return "";
  std::string series;
  for (std::size_t at = 0; at < name.size();) {
    const std::size_t begin = std::min(name.size(), name.find_first_of(kDecimalDigits, at));
    const std::size_t end = std::min(name.size(), name.find_first_not_of(kDecimalDigits, begin));
    series += name.substr(at, (NumbersACamera(name, begin, end) ? end : begin) - at);
    at = end;
  }
  return series + '#';
}

// Equal for the files of one camera.
std::string CameraKeyOf(const Video& video) {
  const Segment& segment = video.segment;
  std::string key = absl::StrCat(segment.width, " ", segment.height, " ", segment.track);
  PutText(key, segment.capture.device);
  if (const auto named = video.metadata.find(kCameraColumn); named != video.metadata.end())
    return absl::StrCat(key, "=", named->second.ToString());
  for (const auto& [column, value] : video.metadata) {
    if (absl::AsciiStrToLower(column) != kRecordedAt)
      PutText(key, absl::StrCat(absl::AsciiStrToLower(column), "=", value.ToString()));
  }
  const std::vector<std::string> parts = absl::StrSplit(absl::AsciiStrToLower(video.source), '/');
  for (const std::string& folder : std::span(parts).first(parts.size() - 1)) {
    // Recorders start a folder for each day or hour.
    const bool is_date =
        folder.size() > 1 && folder.find_first_not_of("0123456789-_") == folder.npos;
    PutText(key, is_date ? "#" : folder);
  }
  return key + SeriesOfName(parts.back());
}

struct TimedFile {
  const Video* video = nullptr;
  absl::Time start;
  absl::Time end;
};

// How many characters two paths share at their starts and at their ends.
std::ptrdiff_t PathLikeness(const std::string& a, const std::string& b) {
  return (std::ranges::mismatch(a, b).in1 - a.begin()) +
         (std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin());
}

// Where several files fit, the one whose path is most alike. None if that is a tie.
struct LikeliestFile {
  void Offer(std::size_t file, std::ptrdiff_t its_likeness) {
    if (its_likeness < likeness) return;
    place = its_likeness > likeness ? std::optional(file) : std::nullopt;
    likeness = its_likeness;
  }

  std::optional<std::size_t> place;
  std::ptrdiff_t likeness = -1;
};

// For each file, which must be in order of start, the one that it goes on in.
std::vector<LikeliestFile> NextFiles(const std::vector<TimedFile>& files) {
  std::vector<LikeliestFile> next(files.size());
  std::vector<LikeliestFile> previous(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto& [video, start, end] = files[i];
    const absl::Duration slack = std::min(kLongestFileGap, (end - start) / 2);
    for (std::size_t j =
             std::ranges::lower_bound(files, end - slack, {}, &TimedFile::start) - files.begin();
         j < files.size() && files[j].start <= end + slack; ++j) {
      const std::ptrdiff_t likeness = PathLikeness(video->source, files[j].video->source);
      next[i].Offer(j, likeness);
      previous[j].Offer(i, likeness);
    }
  }
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (const auto j = next[i].place; j && previous[*j].place != i) next[i].place.reset();
  }
  return next;
}

// Between two starts in whole seconds, a gap of less than one is their rounding.
absl::Duration GapBetween(const TimedFile& file, const TimedFile& next) {
  const auto is_whole = [](absl::Time time) {
    return time == absl::FromUnixSeconds(absl::ToUnixSeconds(time));
  };
  const absl::Duration gap = std::max(next.start - file.end, absl::ZeroDuration());
  return gap < absl::Seconds(1) && is_whole(file.start) && is_whole(next.start)
             ? absl::ZeroDuration()
             : gap;
}

}  // namespace

CameraFiles::CameraFiles(const Table& table) {
  std::map<std::string, std::vector<TimedFile>> cameras;
  for (const Video& video : table.videos) {
    const std::optional<absl::Time> start = video.Start();
    if (!start || !video.segment.has_picture() || video.segment.frames < 2) continue;
    const absl::Time end = *start + absl::Seconds(video.ElapsedAt(video.segment.duration));
    if (end > *start) cameras[CameraKeyOf(video)].push_back({&video, *start, end});
  }
  for (auto& [camera, files] : cameras) {
    std::ranges::stable_sort(files, {}, &TimedFile::start);
    const std::vector<LikeliestFile> next = NextFiles(files);
    for (std::size_t i = 0; i < files.size(); ++i) {
      const std::optional<std::size_t> place = next[i].place;
      if (!place) continue;
      const Video& video = *files[i].video;
      const TimedFile& later = files[*place];
      const absl::Duration start = places_[video.id].start + absl::Seconds(video.segment.duration) +
                                   GapBetween(files[i], later);
      places_[video.id].after = later.video;
      places_[later.video->id] = {.before = &video, .start = start};
    }
  }
}

CameraFiles::Place CameraFiles::PlaceOf(const Video& video) const {
  const auto found = places_.find(video.id);
  return found == places_.end() ? Place() : found->second;
}

}  // namespace viva
