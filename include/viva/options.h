#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "viva/expr.h"
#include "viva/remote.h"
#include "viva/value.h"

namespace viva {

enum class LogLevel : std::uint8_t {
  kInfo,
  kAdvice,   // A query is about to take long. There is still time to stop it.
  kWarning,  // Also among the warnings of the result.
  kStream,   // A stream has a problem. Logged on that stream's thread.
};

// A model to take from the hub, as a model package. The folder may hold its package already, which
// then lacks the graph that is wanted, or is a default that has not been checked.
struct ModelRequest {
  std::string hub_id;    // "owner/name", or with a variant "owner/name:int8".
  std::string revision;  // Empty for the newest.
  std::filesystem::path folder;
  bool for_gpus = false;  // A TorchScript graph is wanted too, beside the ONNX one.

  // What the model's graph was given for a frame, in row-major order.
  struct Input {
    std::vector<std::int64_t> shape;
    std::vector<float> values;
  };
  // If set, nothing comes from the hub. This package or ONNX file is to be quantised to int8, with
  // the ranges that `inputs` give, and written to `folder`, which for a file is a file's path.
  std::filesystem::path original{};
  std::vector<Input> inputs{};
};

class Cluster;
class Result;

struct DatabaseOptions {
  // Worker threads, which decode and run functions. 0 takes one for each core that the process has.
  int threads = 0;
  // "cpu"; "cuda" for every GPU; "cuda:1" for one of them; or "auto", which is "cuda" if that
  // works.
  std::string device = "auto";
  // Nothing is written. Queries still compute what is not cached, but do not keep it.
  bool read_only = false;
  // Receives all of the library's messages. Called on the thread that called the library.
  std::function<void(LogLevel level, std::string_view message)> log;
  // Fills the request's folder, for a model that is not on disk. Without it, such a model is an
  // error that says how to export it. Called on the calling thread or on a worker.
  std::function<absl::Status(const ModelRequest& request)> fetch_model;
  RemoteOptions remote{};
  // If set, its workers decode, run functions and index what is ingested.
  std::shared_ptr<Cluster> cluster{};
  // The most that intermediates may take beside the database; see docs/storage.md.
  std::int64_t intermediate_cache_bytes = std::int64_t{10} << 30;
};

// How far a call has come: in rows of the table for a query, and in files for an ingest.
struct Progress {
  struct Estimate {
    std::string name;  // A column's name, or "recall" or "precision".
    double value = 0;
    double low = 0;
    double high = 0;
  };

  // A window that a running query has found.
  struct Event {
    Window window;
    bool is_provisional = false;  // It may yet grow, split, join another or be left out.
  };
  static constexpr std::size_t kMostEvents = 100;

  std::int64_t done = 0;
  std::int64_t total = 0;
  std::vector<Estimate> estimates;  // The first few current estimates of a query that samples.

  // For a query of windows that makes calls: the first kMostEvents that it has found so far, and
  // how many there are in all.
  std::vector<Event> events{};
  std::int64_t event_count = 0;
  // Set if there are events: a result without rows, whose Footage can draw their frames. Do that on
  // another thread, since the query may hold the database while it reports.
  std::shared_ptr<const Result> footage{};
};

struct RunOptions {
  // A stop ends the call within a second, with kStopped. What was computed is kept.
  std::stop_token stop_token;
  // Called on the calling thread, about ten times a second while the work lasts.
  std::function<void(const Progress& progress)> on_progress;
};

// Columns that have one value a video: BOOLEAN, BIGINT, DOUBLE, TEXT, DATE or TIMESTAMP.
// `recorded_at` also sets the wall-clock time of the video's first frame.
using Metadata = std::vector<std::pair<std::string, Value>>;

// Settings of a model file: {{"labels", "labels.txt"}, {"size", 224}}. See docs/own-models.md.
using ModelOptions = std::vector<std::pair<std::string, Value>>;

struct IngestOptions {
  // Rows a second; with none, every frame is a row. It is fixed when the table is created.
  std::optional<double> fps;
  // For every source.
  Metadata metadata;
  // For one source, given its absolute path or URL; overrides `metadata`. Called on the calling
  // thread.
  std::function<absl::StatusOr<Metadata>(const std::string& source)> metadata_for;
  // The encoding of the subtitle files beside the videos, as iconv names it: "windows-1252". If it
  // is empty, each file's is detected.
  std::string subtitle_encoding;
  // What to compute for these videos, in one decode. The table remembers it for later ingests,
  // until it is given again. A string that names no virtual column is SQL:
  // "object_detection(frame)".
  std::optional<std::vector<Item>> materialize;
};

}  // namespace viva
