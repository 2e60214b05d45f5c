#include <deque>
#include <thread>

#include "core/digest.h"
#include "engine/metadata.h"
#include "erasure/erasure.h"
#include "files/url.h"
#include "media/live/recorder.h"
#include "plan/planner.h"
#include "streaming/streams.h"

namespace viva {
namespace {

using Request = Recorder::Request;

// Adds the fragments that a recorder has written to the database.
class FragmentWriter {
 public:
  FragmentWriter(Session& session, std::string table, const Metadata& metadata)
      : session_(session), store_(session.store()), table_(std::move(table)), metadata_(metadata) {}

  // Returns false if the fragment's video has been deleted from the table meanwhile.
  absl::StatusOr<bool> Enter(const Recorder::Written& written, const std::string& host) {
    Video video{
        .source = written.file,
        .segment = written.description,
        .recording = Recording{host, store_.side_files->home().RelativePathOf(written.file)}};
    const std::string fingerprint = video.segment.fingerprint =
        Hasher()
            .Add("recording")
            .Add(written.file)
            .Add(absl::ToUnixMicros(video.segment.capture.start.value()))
            .Finish();
    bool is_in_table = true;
    RETURN_IF_ERROR(store_.file->Transact(Sqlite::Access::kWrite, [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const auto catalog, store_.catalog.Newest());
      ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*catalog, {table_}));
      if (fingerprint != under_way_) return Begin(std::move(video), *table, written.fragment);
      is_in_table = std::ranges::count(table->videos, written.file, &Video::source) > 0;
      ASSIGN_OR_RETURN(const std::optional<Segment> known, store_.segments.Find(under_way_));
      return known ? store_.segments.fragments().Add(known->id, written.fragment)
                   : absl::OkStatus();
    }));
    under_way_ = fingerprint;
    return is_in_table;
  }

 private:
  absl::Status Begin(Video video, const Table& table, const Fragment& first) {
    RETURN_IF_ERROR(store_.segments.Put(video.segment, {}));
    RETURN_IF_ERROR(store_.segments.fragments().Add(video.segment.id, first));
    return store_.catalog.Change("record", [&](const Catalog&, CatalogEdit& edit) {
      MetadataSchema schema(table, session_.zone());
      RETURN_IF_ERROR(schema.Apply(metadata_, video));
      schema.Save(edit);
      edit.Put(ToEntry(video, table.id));
      return absl::OkStatus();
    });
  }

  Session& session_;
  Store& store_;
  const std::string table_;
  const Metadata& metadata_;
  std::string under_way_;  // The fingerprint of the last recording.
};

// The prefix of a table's recordings. A table's name may hold characters that a file's cannot.
std::string FileStemFor(std::string table) {
  constexpr std::size_t kLongest = 64;
  std::ranges::replace_if(table, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return table.substr(0, kLongest) + "-";
}

// A stream into a folder takes over the table's recordings there that no database owns: those of
// format 1, which left no marks, and those of a database that has been moved to another disk.
absl::Status AdoptRecordings(Session& session, const std::filesystem::path& folder,
                             const std::string& stem) {
  ASSIGN_OR_RETURN(const std::vector<Table> history, session.store().catalog.History());
  const Owner owner = OwnerOf(session.store());
  for (const Table& table : history) {
    for (const Video& video : table.videos) {
      const std::filesystem::path file = video.source;
      std::error_code error;
      if (video.recording && file.filename().native().starts_with(stem) &&
          file.extension() == ".ts" && equivalent(file.parent_path(), folder, error) &&
          exists(file, error) && IsOwnerless(file))
        RETURN_IF_ERROR(MarkOwned(file, owner));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RecordSource(Session& session, LiveStream& stream, const std::string& source,
                          const StreamOptions& options) {
  RETURN_IF_ERROR(AdoptRecordings(session, options.folder, FileStemFor(stream.table())));
  // A stop must not cut off the last request to a worker, or the storing of the last fragments.
  const Sqlite::Interruptible never(nullptr);
  session.video_source().files->network().EndPolling();
  const Recorder::Options recording{source, options.folder / FileStemFor(stream.table()),
                                    options.seconds_a_video, options.timeout_seconds,
                                    OwnerOf(session.store())};
  std::optional<Recorder> local;  // Empty if a worker records.
  if (!session.cluster() || !IsUrl(source)) local.emplace(recording);
  std::string host = local ? "" : options.worker;  // The cluster sets it to the worker it chose.
  const auto take_news = [&](Request request) -> absl::StatusOr<Recorder::News> {
    constexpr double kWaitSeconds = 0.1;
    if (local) return local->Take(request, kWaitSeconds);
    std::this_thread::sleep_for(std::chrono::duration<double>(kWaitSeconds));
    return session.cluster()->Record(recording, request, host);
  };
  FragmentWriter writer(session, stream.table(), options.metadata);
  const std::string name = NameOfLiveSource(source);
  std::deque<std::pair<Recorder::Written, std::string>> waiting;  // With its host.
  absl::Status failure;
  for (Request request = Request::kGoOn;;) {
    if (!failure.ok() || !session.monitor().Poll().ok()) request = Request::kStop;
    const std::string asked = host;
    ASSIGN_OR_RETURN(Recorder::News news, take_news(std::exchange(request, Request::kGoOn)));
    if (!asked.empty() && asked != host)
      news.warnings.push_back(
          absl::StrCat("there is no worker ", asked, ", so ", host, " receives it"));
    for (const std::string& warning : news.warnings)
      session.Log(LogLevel::kStream, "stream ", stream.table(), ": ", warning);
    for (Recorder::Written& written : news.written) waiting.emplace_back(std::move(written), host);

    // A database that is busy or full is tried again with the next news.
    absl::Status entered;
    std::int64_t frames = 0;
    for (; !waiting.empty(); waiting.pop_front()) {
      const auto& [written, its_host] = waiting.front();
      const absl::StatusOr<bool> is_in_table = writer.Enter(written, its_host);
      if (!is_in_table.ok()) {
        entered = is_in_table.status();
        break;
      }
      frames += written.fragment.end_frame - written.fragment.first_frame;
      if (!*is_in_table && !written.fragment.is_last) request = Request::kStartAnew;
    }
    if (entered.code() != kStorageError || news.end) failure.Update(entered);
    stream.Report(session, news.is_connected,
                  !entered.ok()          ? std::string(entered.message())
                  : news.problem.empty() ? ""
                                         : absl::StrCat("cannot read ", name, ": ", news.problem),
                  frames);
    if (news.end) return failure.ok() ? Prefixed(*news.end, "cannot record ", name, ": ") : failure;
  }
}

}  // namespace viva
