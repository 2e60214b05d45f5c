#include <map>
#include <thread>

#include "database/ingest.h"
#include "database/streams.h"
#include "plan/planner.h"

namespace viva {
namespace {

// A file is taken for whole once it has not changed for so long.
constexpr double kSettledSeconds = 2;
constexpr std::chrono::milliseconds kBetweenLooks{250};

class FolderWatch {
 public:
  // Those that have settled since the last look.
  std::vector<std::string> Look(const std::vector<std::string>& files) {
    std::vector<std::string> settled;
    std::map<std::string, Seen> now;
    for (const std::string& file : files) {
      const std::optional<FileStamp> stamp = StampOf(file);
      if (!stamp) continue;
      const auto before = seen_.find(file);
      Seen& seen = now[file] =
          before != seen_.end() && before->second.stamp == *stamp ? before->second : Seen{*stamp};
      if (seen.unchanged.seconds() >= kSettledSeconds && !std::exchange(seen.is_taken, true))
        settled.push_back(file);
    }
    seen_ = std::move(now);
    return settled;
  }

  void TryAgain(const std::string& file) { seen_.erase(file); }

 private:
  struct Seen {
    FileStamp stamp;
    Stopwatch unchanged;
    bool is_taken = false;
  };

  std::map<std::string, Seen> seen_;
};

std::int64_t FramesIn(const Table& table, const std::vector<std::string>& sources) {
  std::int64_t frames = 0;
  for (const Video& video : table.videos)
    frames += std::ranges::binary_search(sources, video.source) ? video.segment.frames : 0;
  return frames;
}

}  // namespace

absl::Status WatchFolder(Session& session, LiveStream& stream, const std::string& folder,
                         const StreamOptions& options) {
  FolderWatch watch;
  std::string problem;
  for (; session.monitor.Poll().ok(); std::this_thread::sleep_for(kBetweenLooks)) {
    std::error_code error;
    const bool is_there = std::filesystem::is_directory(folder, error);
    stream.Report(session, is_there,
                  is_there ? problem : absl::StrCat("there is no folder ", folder));
    const std::vector<std::string> files =
        watch.Look(session.archive.files->List(folder).value_or(std::vector<std::string>()));
    if (files.empty()) continue;
    ASSIGN_OR_RETURN(const auto before, session.store->catalog.Newest());
    RETURN_IF_ERROR(FindVideoTable(*before, {stream.table()}).status());

    absl::StatusOr<IngestReport> report =
        IngestArrivals(session, stream.table(), files, {.metadata = options.metadata});
    if (report.status().code() == kStopped) break;
    problem = report.status().message();
    for (const std::string& file :
         report.status().code() == kStorageError ? files : std::vector<std::string>())
      watch.TryAgain(file);
    if (!report.ok()) continue;
    for (const std::string& warning : report->warnings) session.Log(LogLevel::kStream, warning);
    ASSIGN_OR_RETURN(const auto after, session.store->catalog.Newest());
    ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*after, {stream.table()}));
    std::ranges::sort(report->added);
    stream.Report(session, true, "", FramesIn(*table, report->added));
  }
  return absl::OkStatus();
}

}  // namespace viva
