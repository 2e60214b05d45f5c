#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "cluster/messages.h"
#include "core/mutex.h"
#include "core/thread_pool.h"
#include "video/video_source.h"
#include "viva/cluster.h"

namespace viva {

// A database's cluster, and the threads that wait for it. Each task in flight takes a thread, so
// the pool's size bounds them. Thread-safe.
class WorkerPool {
 public:
  explicit WorkerPool(std::shared_ptr<Cluster> cluster) : cluster_(std::move(cluster)) {}

  // Adapts to workers that have come or gone. Only the statement's own thread may call this.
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
class ClusterClient {
 public:
  ClusterClient(WorkerPool& workers, VideoSource video_source);

  WorkerPool& workers() const { return workers_; }

  // Requires a function that has a recipe. With `keeps_frames`, the worker holds on to what it
  // decodes, and a later call on those frames goes to it.
  absl::StatusOr<WorkerResponse> Call(const Function& function, CallRows rows,
                                      const Catalog& catalog, bool keeps_frames);
  // Prefetches the frames' bytes on the worker that this video's tasks prefer.
  absl::Status Fetch(const Video& video, const Rows& frames);
  // `kind` is kSample, kDigest, kIndex or kReindex. An error gives the cause alone.
  absl::StatusOr<WorkerResponse> Examine(WorkerRequest::Kind kind, const std::string& source);
  // Sends a request to the statement's recorder on `worker`. If that worker is gone, another starts
  // a recorder, and `worker` is set to its name.
  absl::StatusOr<Recorder::News> Record(const Recorder::Options& options, Recorder::Request request,
                                        std::string& worker);
  // Runs EraseFromFile on the worker that has the recording.
  absl::Status Erase(const std::string& host, const std::string& file, Fragments fragments,
                     const Owner& owner);

 private:
  // A worker has decoded the frames with the handles from `first` to `last`.
  struct FrameAffinity {
    std::int64_t first = 0;
    std::int64_t last = 0;
    std::string worker;
  };

  absl::StatusOr<WorkerResponse> Send(WorkerRequest request,
                                      const std::vector<const Video*>& videos, Cluster::Task task,
                                      bool looks_back = false);
  absl::StatusOr<WorkerResponse> SendOnce(WorkerRequest& request, Cluster::Task& task);

  WorkerPool& workers_;
  const VideoSource video_source_;
  const std::uint64_t statement_;
  Mutex mutex_;
  std::deque<FrameAffinity> affinities_ ABSL_GUARDED_BY(mutex_);  // The newest is first.
};

}  // namespace viva
