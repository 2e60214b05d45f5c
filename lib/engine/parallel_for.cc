#include "engine/parallel_for.h"

#include <atomic>
#include <optional>
#include <semaphore>

namespace viva {

void ParallelFor(Session& session, std::size_t count, bool are_remote,
                 absl::FunctionRef<bool(std::size_t i, const std::stop_token& stop)> task) {
  std::optional<ThreadPool> own;
  if (are_remote && !session.cluster()) own.emplace(Network::kRequestsAtOnce);
  ThreadPool& pool = session.cluster() ? session.cluster()->workers().pool()
                     : own             ? *own
                                       : session.pool();
  Network& network = session.video_source().files->network();
  std::atomic<std::size_t> next = 0;
  std::atomic<std::int64_t> done = 0;
  const auto finished = std::make_shared<std::counting_semaphore<>>(0);
  const auto do_some = [&, finished, stop = network.stop_token()] {
    for (std::size_t i = next++; i < count && !stop.stop_requested(); i = next++, ++done) {
      if (!task(i, stop)) network.Stop();
    }
    finished->release();
  };
  session.monitor().progress.total = static_cast<std::int64_t>(count);
  const std::size_t threads = pool.size();
  for (std::size_t i = 0; i < threads; ++i) pool.Submit(do_some);
  for (std::size_t left = threads; left > 0;
       left -= finished->try_acquire_for(Monitor::kInterval)) {
    session.monitor().progress.done = done;
    if (!session.monitor().Poll().ok()) network.Stop();
  }
}

}  // namespace viva
