#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/gpu.h"
#include "core/recent.h"
#include "exec/parcels.h"
#include "exec/video_access.h"

namespace viva {

// The frames that a worker decoded last, for the next call on the same rows. Thread-safe.
class KeptFrames {
 public:
  using Key = std::pair<std::int64_t, std::int64_t>;  // The segment and the frame's number.

  // A driver puts no more in a task whose frames are kept.
  static constexpr std::size_t kPixelsATask = 64 << 20;

  // A thread has a few tasks in flight, and those of other queries come between them.
  explicit KeptFrames(std::size_t threads) : most_pixels_(4 * threads * kPixelsATask) {}

  // Null if it lacks it.
  FramePtr Find(Key key) const;
  void Add(Key key, const FramePtr& frame);

 private:
  const std::size_t most_pixels_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<Key, FramePtr> frames_;
  std::deque<Key> oldest_first_;
  std::size_t pixels_ = 0;
};

// What an order of kSample, kDigest or kIndex asks. An error gives the cause alone.
absl::StatusOr<Delivery> Examine(Order::Kind kind, const std::string& source, Files& files,
                                 const std::stop_token& stop = {});

// A worker's part in one statement. Thread-safe.
class Shift {
 public:
  Shift(Archive archive, std::size_t threads, KeptFrames& kept)
      : archive_(std::move(archive)), kept_(kept), open_(2 * threads) {}

  const Archive& archive() const { return archive_; }

  // Decodes the order's frames once, a batch at a time, and runs the function on its rows.
  // `catalog` has its videos.
  absl::Status Call(Function& function, const Order& order, const Catalog& catalog,
                    const Gpus& gpus, Delivery& delivery);

 private:
  class Run;

  const Archive archive_;
  KeptFrames& kept_;
  Recent<std::int64_t, OpenSegment> open_;  // By video.
};

}  // namespace viva
