#pragma once

#include <condition_variable>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "core/mutex.h"
#include "core/segment.h"
#include "core/stopwatch.h"
#include "files/ownership.h"

namespace viva {

// Whether it is a URL that Recorder takes, "pipe:N", or the path of a named pipe.
absl::Status CheckLiveSource(const std::string& source);

// What messages call a live source. Cameras take passwords and keys in a URL's path too, so that is
// left out.
std::string NameOfLiveSource(const std::string& source);

// Writes a live source to files, on a thread of its own, and connects again when the sender drops.
// It knows of no database, so it can run on a worker. Thread-safe.
class Recorder {
 public:
  struct Options {
    std::string source;
    std::string stem;  // The files' path, but for the time and the extension.
    double seconds_a_file = 0;
    double timeout_seconds = 0;
    Owner owner;  // Each file is marked as this database's.
  };

  struct Written {
    std::string file;
    Segment description;  // Describes the recording's first fragment, and when it began.
    Fragment fragment;
  };

  struct News {
    std::vector<Written> written;
    std::vector<std::string> warnings;
    bool is_connected = false;
    std::string problem;              // Why it is not connected.
    std::optional<absl::Status> end;  // Once it has ended, and all that it wrote has been told.
  };

  enum class Request : std::uint8_t {
    kGoOn,
    kStartAnew,  // The file under way ends at the next keyframe.
    kStop,       // The recorder writes what it has, and ends.
  };

  explicit Recorder(Options options);

  // What has happened since the last call. It waits so long for a fragment or the end.
  News Take(Request request, double seconds);

 private:
  class Connection;

  absl::Status Run(const std::stop_token& stop);
  // Calls `change(news_)` under the lock, and wakes Take.
  void Publish(const auto& change);

  const Options options_;
  Mutex mutex_;
  std::condition_variable changed_;
  News news_ ABSL_GUARDED_BY(mutex_);
  bool starts_anew_ ABSL_GUARDED_BY(mutex_) = false;
  Stopwatch since_taken_ ABSL_GUARDED_BY(mutex_);
  absl::Time recorded_until_ = absl::InfinitePast();  // The thread's own.
  std::jthread thread_;
};

}  // namespace viva
