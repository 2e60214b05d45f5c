#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "viva/options.h"
#include "viva/result.h"

// Live video, and queries that follow it; see docs/streams.md.

namespace viva {

class LiveStream;
class Subscriber;

struct StreamOptions {
  // As in IngestOptions.
  std::optional<double> fps;
  Metadata metadata;
  // Where recordings go. The default is beside the database: news.viva-recordings.
  std::filesystem::path folder;
  // A recording is one video of the table, and ends at the first keyframe after so long.
  double seconds_a_video = 3600;
  // A sender that is silent for so long is taken for gone, and tried again.
  double timeout_seconds = 10;
  // With a cluster, the worker that is to receive it. The default is any.
  std::string worker;
};

// A source that is being recorded, or a folder that is being watched. It goes on, on a thread of
// its own, until it ends, is stopped, or its Database closes. Cheap to copy, and thread-safe.
class Stream {
 public:
  struct State {
    bool is_running = true;
    bool is_connected = false;
    std::int64_t frames = 0;  // Added to the table so far.
    std::string problem;      // Why it is not connected, or why it ended.
  };

  explicit Stream(std::shared_ptr<LiveStream> live) : live_(std::move(live)) {}

  State state() const;
  // Blocks until the stream ends, as a pipe does. Gives the error that ended it, if one did.
  absl::Status Wait(const RunOptions& options = {}) const;
  // Returns once all that was received is in the table. Must not be called from a function.
  void Stop() const;

 private:
  std::shared_ptr<LiveStream> live_;
};

struct SubscribeOptions {
  // If set, the database keeps the subscription's position, and it resumes there the next time.
  std::string name;
  // Whether to begin with the rows that the table has already.
  bool from_start = false;
  // If set, rows are skipped to keep the delay within about so many seconds.
  std::optional<double> max_delay;
};

// What a subscription delivers.
struct Update {
  // New rows, whole events, or the answer for one window. Its guarantee is "best-effort" if
  // `is_shed`, and its stats are of all work since the update before.
  Result rows;
  // The bounds of a RANGE window.
  std::optional<absl::Time> start;
  std::optional<absl::Time> end;
  // Whether rows were skipped, among these or since the update before.
  bool is_shed = false;
  double lag = 0;  // Subscription::lag, as the update was made.
};

// A query that follows a table as it grows. It has no thread: whichever subscription of a table is
// asked first does the work that they share. One thread at a time may ask each.
class Subscription {
 public:
  explicit Subscription(std::shared_ptr<Subscriber> subscriber)
      : subscriber_(std::move(subscriber)) {}

  // Waits for the next update, and acknowledges the one before. Gives none once is_over(), or once
  // there is no work after `timeout_seconds`. After an error, Next may be called again.
  absl::StatusOr<std::optional<Update>> Next(std::optional<double> timeout_seconds = {},
                                             const RunOptions& options = {}) const;
  // Marks the last update as processed, without waiting for another.
  absl::Status Acknowledge() const;
  // Hands each update to `callback`, on the calling thread, until it is over or either fails.
  absl::Status ForEach(const std::function<absl::Status(const Update&)>& callback,
                       const RunOptions& options = {}) const;

  // True once closed, or once this Database's streams into the table have ended and all is
  // delivered.
  bool is_over() const;
  // The seconds of the table's footage that the subscription has yet to process.
  absl::StatusOr<double> lag() const;
  // What the subscription has cost so far.
  Stats stats() const;

  // Unsubscribes, from any thread. Unless the last update `is_dealt_with`, a later subscription of
  // the same name delivers that again, as it does if this one is destroyed unclosed.
  absl::Status Close(bool is_dealt_with = true) const;

 private:
  std::shared_ptr<Subscriber> subscriber_;
};

}  // namespace viva
