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
// The Python package implements it for Dask. Thread-safe.
class Cluster {
 public:
  // A request for a worker. All fields but `bytes` only help to choose the worker.
  struct Task {
    std::string bytes;  // The argument of Worker::Run. May hold a URL's credentials.
    // The function that the task runs, and on how many rows. An ingest or a PREFETCH has none.
    std::string function;
    std::string version;
    std::size_t rows = 0;
    bool is_model = false;
    bool is_users = false;  // A user's function, which must be sent to the worker.
    // The remote video that the task reads, if any. A worker that has read it may hold its blocks.
    std::string video;
    // If set, the worker that has already decoded the task's frames.
    std::string worker;
    // `worker` receives the stream that the task reads, so no other will do while it lives.
    bool is_pinned = false;
  };

  struct Reply {
    std::string bytes;   // What Worker::Run gave.
    std::string worker;  // The worker that ran the task, by any unique name.
  };

  virtual ~Cluster() = default;

  // How many tasks the workers can run at once, as of now. Called on the statement's thread, at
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

  // Uses only the options `device`, `fetch_model`, `remote` and `threads`, which is how many
  // threads will call Run at once.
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
