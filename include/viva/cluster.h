#pragma once

#include <cstddef>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "viva/function.h"
#include "viva/options.h"

namespace viva {

// Carries a database's tasks to Workers elsewhere, and their replies back; see docs/cluster.md.
// Python has one for Dask. Thread-safe.
class Cluster {
 public:
  // All but `bytes` is there to choose a worker by.
  struct Task {
    std::string bytes;  // For Worker::Run. They may hold a URL's credentials.
    // What it runs, and on how many rows. There is no function in an ingest or a PREFETCH.
    std::string function;
    std::string version;
    std::size_t rows = 0;
    bool is_model = false;
    bool is_users = false;  // The worker must then be given the function.
    // The remote video that it reads, if any. A worker that has read it may hold its blocks.
    std::string video;
    // If set, the worker that holds its frames decoded.
    std::string worker;
    // That worker receives the stream that the task is about, so no other will do while it lives.
    bool is_pinned = false;
  };

  struct Reply {
    std::string bytes;   // What Worker::Run gave.
    std::string worker;  // Any name that tells it from the others.
  };

  virtual ~Cluster() = default;

  // How many tasks the workers can run at once, as of now. It is called on the calling thread, at
  // the start of a statement and about once a second.
  virtual int Cores() = 0;
  // Waits for the reply, or until `stop`. A task may be run twice, as when its worker is lost. The
  // database's threads call it, a few for each core.
  virtual absl::StatusOr<Reply> Run(const Task& task, const std::stop_token& stop) = 0;
};

class Function;

// Runs the tasks of any number of databases, and keeps their models loaded. It reads videos and
// model packages by the paths that those databases know. Thread-safe.
class Worker {
 public:
  // A user's function, ready for the tasks that name it.
  class UsersFunction {
   private:
    friend class Worker;
    std::shared_ptr<Function> function_;
  };

  // Of the options, it takes `device`, `fetch_model` and `remote`. `threads` is how many will call
  // Run at once.
  static absl::StatusOr<Worker> Open(const DatabaseOptions& options);

  absl::StatusOr<UsersFunction> Prepare(std::string name, FunctionDefinition definition) const;

  // Runs the task on the calling thread. Any error is in the reply.
  std::string Run(std::string_view task, const UsersFunction& function = {}) const;

 private:
  class Parts;

  explicit Worker(std::shared_ptr<Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<Parts> parts_;
};

}  // namespace viva
