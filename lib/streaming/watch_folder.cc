#include <map>
#include <thread>

#include "ingest/ingest.h"
#include "plan/planner.h"
#include "streaming/streams.h"

namespace viva {
namespace {

// A file is taken to be complete once it has not changed for so long.
constexpr double kSettledSeconds = 2;
constexpr std::chrono::milliseconds kBetweenListings{250};

struct WatchedFile {
  FileStamp stamp;
  Stopwatch unchanged;
  bool is_taken = false;
};
using WatchedFiles = std::map<std::string, WatchedFile>;

// Updates `watched` from a new listing, and returns the files that have settled since the last.
std::vector<std::string> TakeSettled(const std::vector<std::string>& files, WatchedFiles& watched) {
  std::vector<std::string> settled;
  const WatchedFiles before = std::exchange(watched, {});
  for (const std::string& file : files) {
    const std::optional<FileStamp> stamp = StampOf(file);
    if (!stamp) continue;
    const auto old = before.find(file);
    WatchedFile& now = watched[file] =
        old != before.end() && old->second.stamp == *stamp ? old->second : WatchedFile{*stamp};
    if (now.unchanged.seconds() >= kSettledSeconds && !std::exchange(now.is_taken, true))
      settled.push_back(file);
  }
  return settled;
}

std::int64_t FramesIn(const Table& table, const std::vector<std::string>& sources) {
  std::int64_t frames = 0;
  for (const Video& video : table.videos)
    frames += std::ranges::binary_search(sources, video.source) ? video.segment.frames : 0;
  return frames;
}

}  // namespace

absl::Status WatchFolder(Session& session, LiveStream& stream, const std::string& folder,
                         const StreamOptions& options) {
  WatchedFiles watched;
  std::string problem;
  for (; session.monitor().Poll().ok(); std::this_thread::sleep_for(kBetweenListings)) {
    std::error_code error;
    const bool is_there = std::filesystem::is_directory(folder, error);
    stream.Report(session, is_there,
                  is_there ? problem : absl::StrCat("there is no folder ", folder));
    const auto listed = session.video_source().files->List(folder);
    const auto files = TakeSettled(listed.value_or(std::vector<std::string>()), watched);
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
