#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "engine/engine.h"
#include "viva/stream.h"

namespace viva {

// One long statement on a thread of its own, and what a Stream shows of it. Thread-safe.
class LiveStream {
 public:
  // A stop comes through the session's monitor.
  using Work = std::function<absl::Status(Session& session, LiveStream& stream)>;

  LiveStream(Engine& engine, std::string table, Work work);

  const std::string& table() const { return table_; }
  Stream::State state() const;
  absl::Status Wait(const RunOptions& options) const;
  void RequestStop() { thread_.request_stop(); }

  // Updates the state, from the stream's own thread. A problem is logged when it is new.
  void Report(const Session& session, bool is_connected, const std::string& problem,
              std::int64_t more_frames = 0);

 private:
  const std::string table_;
  const pid_t process_ = getpid();
  mutable Mutex mutex_;
  mutable std::condition_variable ended_;
  Stream::State state_ ABSL_GUARDED_BY(mutex_);
  absl::Status end_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

// The streams of one Engine, and the thread that applies retention while there are any.
// Thread-safe.
class Streams final : public Engine::Extension {
 public:
  // See Database::CreateStream.
  absl::StatusOr<Stream> Start(Session& session, std::string_view table, const std::string& source,
                               const StreamOptions& options);
  // Whether the table has had streams, and all have ended.
  bool HaveEnded(std::string_view table) const;
  // Stops the streams and waits for them. None starts afterwards.
  void Stop() override;

 private:
  mutable Mutex mutex_;
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  // The first stream applies retention.
  std::vector<std::shared_ptr<LiveStream>> streams_ ABSL_GUARDED_BY(mutex_);
};

// The two kinds of work, each in the file of its name. They run until the source ends or a stop.
absl::Status RecordSource(Session& session, LiveStream& stream, const std::string& source,
                          const StreamOptions& options);
absl::Status WatchFolder(Session& session, LiveStream& stream, const std::string& folder,
                         const StreamOptions& options);

}  // namespace viva
