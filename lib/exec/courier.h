#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/thread_pool.h"
#include "exec/parcels.h"
#include "exec/video_access.h"
#include "viva/cluster.h"

namespace viva {

// A database's cluster, and the threads that wait for it: one for each task in flight, which bounds
// them. Thread-safe.
class Workforce {
 public:
  explicit Workforce(std::shared_ptr<Cluster> cluster) : cluster_(std::move(cluster)) {}

  // Learns of workers that have come or gone. Requires the calling thread.
  void Recount();
  std::size_t cores() const { return cores_; }

  Cluster& cluster() const { return *cluster_; }
  ThreadPool& pool() { return pool_; }

 private:
  const std::shared_ptr<Cluster> cluster_;
  std::atomic<std::size_t> cores_ = 1;
  ThreadPool pool_{1};
};

// Sends one statement's work to the cluster, and waits for it. Thread-safe.
class Courier {
 public:
  Courier(Workforce& workforce, Archive archive);

  Workforce& workforce() const { return workforce_; }

  // Requires a function that has a recipe. With `keeps_frames`, the worker holds on to what it
  // decodes, and a later call on those frames goes to it.
  absl::StatusOr<Delivery> Call(const Function& function, CallRows rows, const Catalog& catalog,
                                bool keeps_frames);
  // Has the worker that this video's tasks prefer fetch what the frames take.
  absl::Status Fetch(const Video& video, const Rows& frames);
  // `kind` is kSample, kDigest or kIndex. An error gives the cause alone.
  absl::StatusOr<Delivery> Examine(Order::Kind kind, const std::string& source);
  // Asks the statement's recorder, which `worker` has. If that is gone, another starts one, and is
  // then named.
  absl::StatusOr<Recorder::News> Record(const Recorder::Options& options, Recorder::Request request,
                                        std::string& worker);
  // EraseFromFile, on the worker that has the recording.
  absl::Status Erase(const std::string& host, const std::string& file, Fragments fragments,
                     const Owner& owner);

 private:
  // A worker has decoded the frames with the handles from `first` to `last`.
  struct Holding {
    std::int64_t first = 0;
    std::int64_t last = 0;
    std::string worker;
  };

  absl::StatusOr<Delivery> Send(Order order, const std::vector<const Video*>& videos,
                                Cluster::Task task, bool looks_back = false);
  absl::StatusOr<Delivery> SendOnce(const Order& order, Cluster::Task& task);

  Workforce& workforce_;
  const Archive archive_;
  const std::uint64_t statement_;
  std::mutex mutex_;
  std::deque<Holding> holdings_;  // The newest is first.
};

}  // namespace viva
