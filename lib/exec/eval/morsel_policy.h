#pragma once

#include "core/bound_expr.h"
#include "core/thread_pool.h"
#include "store/catalog.h"

namespace viva {

// What the distinct calls of one Evaluate node have in common, which decides how it is scheduled.
struct CallTraits {
  explicit CallTraits(const ExprList& calls);

  std::size_t batch_size = 1;           // The largest that any call takes.
  std::size_t service_concurrency = 0;  // The calls of services that may be under way at once.
  bool with_pixels = false;
  bool without_pixels = false;
  bool looks_back = false;
  bool looks_between_rows = false;
  bool is_serial = false;  // Some call runs one batch at a time, however many threads there are.
};

// Decides on which threads a node's pending rows run, and how many go into one morsel: the rows
// that a thread decodes and calls functions on in one go. This class suits calls that run here.
class MorselPolicy {
 public:
  // The state of the node when a morsel is cut.
  struct Load {
    std::size_t threads = 1;
    std::size_t idle_threads = 1;
    std::size_t unclaimed_rows = 0;
    std::size_t rows_computed = 0;
    double seconds_per_row = 0;
    bool has_services = false;
    bool may_stop_early = false;  // Under a LIMIT or a budget.
  };

  MorselPolicy(const CallTraits& calls, ThreadPool& pool) : calls_(calls), pool_(pool) {}
  virtual ~MorselPolicy() = default;

  ThreadPool& pool() const { return pool_; }
  // `video` is the one that the rows' frames are decoded from, or null.
  virtual std::size_t RowsFor(const Video* video, const Load& load) const;
  // Whether a morsel should end with a GOP, because the next would decode from its keyframe again.
  virtual bool keeps_gops_whole() const { return false; }
  // Whether a batch of input with this much left to do still keeps the threads busy.
  virtual bool IsBacklog(std::size_t tasks, std::size_t /*unclaimed_rows*/) const {
    return tasks > 0;
  }

 protected:
  static std::size_t PixelsOf(const Video* video) {
    return video ? std::size_t{1} * video->segment.width * video->segment.height : 1;
  }

  const CallTraits calls_;
  ThreadPool& pool_;
};

}  // namespace viva
