#include <map>
#include <thread>

#include "absl/time/clock.h"
#include "files/file_kinds.h"
#include "ingest/ingest.h"
#include "plan/planner.h"
#include "streaming/streams.h"

namespace viva {
namespace {

// A file is taken to be complete once it has not changed for so long.
constexpr double kSettledSeconds = 2;
// A card is copied in the order of its names, which may bring previews long before their originals.
constexpr double kLongestWaitForOriginal = 3600;
constexpr std::chrono::milliseconds kBetweenListings{250};

struct WatchedFile {
  FileStamp stamp;
  Stopwatch unchanged;
  bool is_taken = false;
};
using WatchedFiles = std::map<std::string, WatchedFile>;

// Updates `watched` from a new listing, and returns the files that have settled since the last.
std::vector<std::string> TakeSettled(const Listing& listing, WatchedFiles& watched) {
  std::vector<std::string> settled;
  const WatchedFiles before = std::exchange(watched, {});
  double quiet_seconds = kLongestWaitForOriginal;
  for (const std::string& file : listing.files) {
    const std::optional<FileStamp> stamp = StampOf(file);
    if (!stamp) continue;
    const auto old = before.find(file);
    const WatchedFile& now = watched[file] =
        old != before.end() && old->second.stamp == *stamp ? old->second : WatchedFile{*stamp};
    quiet_seconds = std::min(quiet_seconds, now.unchanged.seconds());
  }
  // What the folder will hold once its unfinished files have their own names.
  Listing finished{listing.files};
  for (const auto& [file, reason] : listing.skipped) {
    const std::optional<FileStamp> stamp =
        KindOfFile(file) == FileKind::kPartial ? StampOf(file) : std::nullopt;
    if (!stamp) continue;
    finished.files.push_back(std::filesystem::path(file).replace_extension());
    const absl::Duration unchanged = absl::Now() - absl::FromUnixNanos(stamp->changed);
    quiet_seconds = std::min(quiet_seconds, absl::ToDoubleSeconds(unchanged));
  }
  if (finished.files.size() > listing.files.size()) SkipCameraFiles(finished);
  for (auto& [file, state] : watched) {
    if (state.is_taken) continue;
    const bool awaits_original =
        finished.skipped.contains(file) || (quiet_seconds < kSettledSeconds && IsPreview(file));
    const double wait = awaits_original ? kLongestWaitForOriginal : kSettledSeconds;
    state.is_taken = state.unchanged.seconds() >= wait;
    if (state.is_taken) settled.push_back(file);
  }
  return settled;
}

std::int64_t FramesIn(const Table& table, const std::vector<std::string>& sources) {
  std::int64_t frames = 0;
  for (const Video& video : table.videos) {
    if (!std::ranges::binary_search(sources, video.source)) continue;
    const bool has_grown = video.upload && !video.upload->steps.empty();
    const std::int64_t counted = has_grown ? video.upload->steps.back().frames_before : 0;
    frames += std::max<std::int64_t>(video.segment.frames - counted, 0);
  }
  return frames;
}

}  // namespace

absl::Status WatchFolder(Session& session, LiveStream& stream, const std::string& folder,
                         const StreamOptions& options) {
  WatchedFiles watched;
  std::map<std::string, std::string> skipped;
  std::string problem;
  for (; session.monitor().Poll().ok(); std::this_thread::sleep_for(kBetweenListings)) {
    std::error_code error;
    const bool is_there = std::filesystem::is_directory(folder, error);
    stream.Report(session, is_there,
                  is_there ? problem : absl::StrCat("there is no folder ", folder));
    const Listing listing = session.video_source().files->List(folder).value_or(Listing());
    for (const auto& [path, reason] : listing.skipped) {
      if (!skipped.contains(path))
        session.Log(LogLevel::kInfo, absl::StrCat("skipped ", path, ": ", reason));
    }
    skipped = listing.skipped;
    const auto files = TakeSettled(listing, watched);
    if (files.empty()) continue;
    ASSIGN_OR_RETURN(const auto before, session.catalog());
    RETURN_IF_ERROR(FindVideoTable(*before, {stream.table()}).status());

    absl::StatusOr<IngestReport> report =
        IngestFiles(session, stream.table(), files, {.metadata = options.metadata}, true);
    if (report.status().code() == kStopped) break;
    problem = report.status().message();
    if (report.status().code() == kStorageError) {
      for (const std::string& file : files) watched.erase(file);  // So that they are tried again.
    }
    if (!report.ok()) continue;
    for (const std::string& warning : report->warnings) session.Log(LogLevel::kStream, warning);
    ASSIGN_OR_RETURN(const auto after, session.catalog());
    ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*after, {stream.table()}));
    std::ranges::sort(report->added);
    stream.Report(session, true, "", FramesIn(*table, report->added));
  }
  return absl::OkStatus();
}

}  // namespace viva
