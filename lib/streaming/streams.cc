#include "streaming/streams.h"

#include <algorithm>

#include "erasure/erasure.h"
#include "ingest/ingest.h"
#include "media/live/recorder.h"

namespace viva {
namespace {

absl::Status CheckStreamOptions(const StreamOptions& options) {
  // A recording's clock has 33 bits, at 90 kHz.
  constexpr double kDay = 86'400;
  if (!(options.seconds_a_video > 0 && options.seconds_a_video <= kDay))
    return QueryError("a recording lasts above 0 seconds and at most a day, not ",
                      options.seconds_a_video, " seconds");
  if (!(options.timeout_seconds > 0 && options.timeout_seconds <= kDay))
    return QueryError("a timeout lies above 0 seconds and within a day, unlike ",
                      options.timeout_seconds);
  if (absl::StrContains(options.folder.native(), '\0'))
    return QueryError("a path cannot hold a NUL character");
  if (std::ranges::any_of(options.metadata, [](const auto& pair) {
        return absl::EqualsIgnoreCase(pair.first, kRecordedAt);
      }))
    return QueryError("a stream sets recorded_at itself, for each video");
  return absl::OkStatus();
}

}  // namespace

LiveStream::LiveStream(Engine& engine, std::string table, Work work) : table_(std::move(table)) {
  thread_ = std::jthread([this, &engine, work = std::move(work)](const std::stop_token& stop) {
    const absl::Status status = engine.Run({.stop_token = stop}, [&](Session& session) {
      absl::Status done = Catching(kMediaError, [&] { return work(session, *this); });
      if (done.code() == kStopped) done = absl::OkStatus();
      Report(session, false, done.ok() ? "" : absl::StrCat("it has ended: ", done.message()));
      return done;
    });
    const MutexLock lock(mutex_);
    end_ = status;
    state_.is_running = false;
    ended_.notify_all();
  });
}

Stream::State LiveStream::state() const {
  const MutexLock lock(mutex_);
  return state_;
}

absl::Status LiveStream::Wait(const RunOptions& options) const {
  if (getpid() != process_)
    return StorageError("a forked process has none of its parent's streams");
  if (thread_.get_id() == std::this_thread::get_id())
    return QueryError("a stream cannot wait for itself");
  for (Monitor monitor(options, {});;) {
    MutexLock lock(mutex_);
    if (state_.is_running) ended_.wait_for(lock, Monitor::kInterval);
    if (!state_.is_running) return end_;
    monitor.progress.done = state_.frames;
    lock.unlock();
    RETURN_IF_ERROR(monitor.Poll());
  }
}

void LiveStream::Report(const Session& session, bool is_connected, const std::string& problem,
                        std::int64_t more_frames) {
  MutexLock lock(mutex_);
  state_.is_connected = is_connected;
  state_.frames += more_frames;
  const bool is_new = std::exchange(state_.problem, problem) != problem;
  lock.unlock();
  if (is_new && !problem.empty()) session.Log(LogLevel::kStream, "stream ", table_, ": ", problem);
}

Stream::State Stream::state() const { return live_->state(); }

absl::Status Stream::Wait(const RunOptions& options) const { return live_->Wait(options); }

void Stream::Stop() const {
  live_->RequestStop();
  live_->Wait({}).IgnoreError();
}

absl::StatusOr<Stream> Streams::Start(Session& session, std::string_view table,
                                      const std::string& source, const StreamOptions& options) {
  RETURN_IF_ERROR(session.CheckWritable());
  RETURN_IF_ERROR(CheckStreamOptions(options));
  if (!options.worker.empty() && !session.cluster())
    return QueryError("a worker is one of a cluster, and this database has none");
  std::error_code error;
  const bool is_folder =
      !absl::StrContains(source, '\0') && std::filesystem::is_directory(source, error);
  if (!is_folder) RETURN_IF_ERROR(CheckLiveSource(source));
  RETURN_IF_ERROR(PrepareTable(session, table, {.fps = options.fps, .metadata = options.metadata}));

  // The program may change its working directory.
  StreamOptions settled = options;
  ASSIGN_OR_RETURN(settled.folder,
                   options.folder.empty()
                       ? session.store().side_files->RecordingsFolder()
                       : std::filesystem::absolute(options.folder).lexically_normal());
  const std::string whole =
      std::filesystem::exists(source, error) ? std::filesystem::absolute(source).string() : source;
  Engine& engine = *session.engine().lock();
  const MutexLock lock(mutex_);
  if (is_closed_) return StorageError("the database is closed");
  if (streams_.empty())
    streams_.push_back(std::make_shared<LiveStream>(
        engine, "", [](Session& own, LiveStream&) { return KeepRetention(own); }));
  return Stream(streams_.emplace_back(std::make_shared<LiveStream>(
      engine, std::string(table), [=](Session& own, LiveStream& stream) {
        return (is_folder ? WatchFolder : RecordSource)(own, stream, whole, settled);
      })));
}

bool Streams::HaveEnded(std::string_view table) const {
  const MutexLock lock(mutex_);
  bool has_any = false;
  for (const auto& stream : streams_) {
    if (!absl::EqualsIgnoreCase(stream->table(), table)) continue;
    if (stream->state().is_running) return false;
    has_any = true;
  }
  return has_any;
}

void Streams::Stop() {
  MutexLock lock(mutex_);
  is_closed_ = true;
  const auto all = streams_;
  lock.unlock();
  for (const auto& stream : all) stream->RequestStop();
  for (const auto& stream : all) stream->Wait({}).IgnoreError();
}

}  // namespace viva
