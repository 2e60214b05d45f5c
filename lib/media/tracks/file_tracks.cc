// IndexTracks and IndexSegment. They split a file into the files that it was joined from, index the
// cameras of each, and join the parts of each camera.

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/status.h"
#include "media/clock/capture.h"
#include "media/clock/dates.h"
#include "media/images/image_files.h"
#include "media/indexer.h"
#include "media/tracks/byte_window.h"
#include "media/tracks/cameras.h"
#include "media/tracks/join_watcher.h"

namespace viva {
namespace {

// Each unreadable part costs a probe, and a file can be made of nothing else.
constexpr int kMostUnreadableParts = 100;

std::string WarningOfGuessedRate(const Segment& segment) {
  return absl::StrFormat(
      "it is a bare stream that does not state its frame rate, so its times rest on a guess of "
      "%.4g "
      "frames a second. To give the rate, copy it into a container: ffmpeg -r RATE -i FILE -c copy "
      "FILE.mp4",
      static_cast<double>(segment.frames) / segment.duration);
}

// The time in a file is that of its earliest camera. This delays the clocks of the others.
void DelayLaterCameras(std::vector<IndexedPart>& cameras) {
  constexpr double kLeastDelay = 0.1;  // Less is a matter of encoding.
  constexpr double kUsualDelay = 10;
  const IndexedPart& first = *std::ranges::min_element(cameras, {}, &IndexedPart::origin);
  for (IndexedPart& camera : cameras) {
    Capture& capture = camera.indexed.segment.capture;
    const double delay = static_cast<double>(camera.origin - first.origin) / AV_TIME_BASE;
    // The programmes of a broadcast have unrelated clocks, so one seldom lies within another.
    const bool shares_clock = delay <= kUsualDelay || delay + camera.indexed.segment.duration <=
                                                          first.indexed.segment.duration + 1;
    if (delay < kLeastDelay || !shares_clock || capture.source == time_source::kFrameStamp)
      continue;
    if (capture.clock.empty() || capture.clock[0].time > 0)
      capture.clock.insert(capture.clock.begin(), ClockSpan());
    for (ClockSpan& span : capture.clock) span.elapsed += delay * span.rate;
  }
}

std::string DamageOfPart(ByteRange bytes, std::string_view cause) {
  return absl::StrCat("it was joined from several files, and the one at byte ", bytes.begin,
                      " cannot be read: ", cause);
}

// The cameras of the container at the start of `bytes`. It moves their end to that container's.
absl::StatusOr<std::vector<IndexedPart>> IndexFirstPart(
    const std::shared_ptr<const ByteSource>& file, ByteRange& bytes, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(ContainerExtent extent, MeasureContainer(ByteWindow(file, bytes), stop));
  bytes.end = bytes.begin + extent.end;
  std::shared_ptr<const ByteSource> part = std::make_shared<ByteWindow>(file, bytes);
  const auto watcher =
      extent.finder ? std::make_shared<JoinWatcher>(part, std::move(extent)) : nullptr;
  StreamSurvey survey;
  absl::StatusOr<IndexedSegment> first = IndexStream(watcher ? watcher : part, {}, survey, stop);
  if (first.status().code() == kStopped) return first.status();
  ASSIGN_OR_RETURN(const std::optional<std::int64_t> join,
                   watcher ? watcher->Finish(stop) : std::nullopt);
  if (join) {
    // The demuxer has seen past the join, and later ones will not.
    bytes.end = bytes.begin + *join;
    part = std::make_shared<ByteWindow>(file, bytes);
    survey = {};
    first = IndexStream(part, {}, survey, stop);
  }
  if (first.ok() && survey.guesses_rate && first->segment.frames > 1)
    first->segment.warnings.push_back(WarningOfGuessedRate(first->segment));
  ASSIGN_OR_RETURN(auto cameras, IndexCameras(part, std::move(first), survey, stop));
  DelayLaterCameras(cameras);
  return cameras;
}

}  // namespace

absl::StatusOr<std::vector<IndexedSegment>> IndexTracks(
    const std::shared_ptr<const ByteSource>& source, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(std::optional<IndexedSegment> image, IndexImageFile(source, stop));
  if (image) {
    ASSIGN_OR_RETURN(image->segment.capture, CaptureOfPhoto(*source));
    return std::vector{*std::move(image)};
  }
  const std::int64_t size = source->stamp().size;
  const auto file = std::make_shared<ByteWindow>(source, ByteRange{0, size});
  std::vector<std::vector<IndexedPart>> cameras;
  std::vector<IndexedPart> sounds;  // The parts that have no picture.
  absl::Status first_error;
  std::string damage;
  int unreadable = 0;
  ByteRange bytes;
  do {
    bytes = {bytes.end, size};
    absl::StatusOr<std::vector<IndexedPart>> parts = IndexFirstPart(file, bytes, stop);
    RETURN_IF_ERROR(file->failure());
    if (parts.status().code() == kStopped) return parts.status();
    if (!parts.ok()) {
      first_error.Update(parts.status());
      if (unreadable++ == 0) damage = DamageOfPart(bytes, parts.status().message());
      continue;
    }
    if (!parts->front().indexed.segment.has_picture()) {
      sounds.emplace_back(std::move(parts->front())).bytes = bytes;
      continue;
    }
    if (parts->size() > cameras.size()) cameras.resize(parts->size());
    for (std::size_t i = 0; i < parts->size(); ++i)
      cameras[i].emplace_back(std::move((*parts)[i])).bytes = bytes;
  } while (bytes.end < size && unreadable < kMostUnreadableParts);

  if (cameras.empty()) {
    if (sounds.empty()) return first_error;
    cameras.push_back(std::move(sounds));
  } else if (!sounds.empty() && damage.empty()) {
    damage = DamageOfPart(sounds[0].bytes, "it has no video stream");
  }
  std::vector<IndexedSegment> tracks;
  for (std::vector<IndexedPart>& parts : cameras) {
    ASSIGN_OR_RETURN(IndexedSegment track,
                     bytes.begin == 0 ? std::move(parts[0].indexed) : JoinParts(parts));
    if (!damage.empty()) track.segment.damage = damage;
    track.segment.track = static_cast<int>(tracks.size());
    track.segment.tracks = static_cast<int>(cameras.size());
    tracks.push_back(std::move(track));
  }
  return tracks;
}

absl::StatusOr<IndexedSegment> IndexSegment(const std::shared_ptr<const ByteSource>& source,
                                            const std::stop_token& stop, int track) {
  ASSIGN_OR_RETURN(std::vector<IndexedSegment> tracks, IndexTracks(source, stop));
  if (track >= std::ssize(tracks))
    return MediaError("this FFmpeg finds no camera ", track + 1, " in it");
  return std::move(tracks[track]);
}

}  // namespace viva
