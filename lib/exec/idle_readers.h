#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "media/frame_reader.h"
#include "store/catalog.h"

namespace viva {

// The readers that a query's tasks have finished with, so that a video is not opened again for each
// of its GOPs, or each round of a chooser. Thread-safe.
class IdleReaders {
 public:
  explicit IdleReaders(std::size_t most) : most_(most) {}

  // Null if it has none of that video.
  std::unique_ptr<FrameReader> Take(const Video& video) {
    const std::scoped_lock lock(mutex_);
    const auto idle = std::ranges::find(readers_, &video, &Entry::first);
    if (idle == readers_.end()) return nullptr;
    std::unique_ptr<FrameReader> reader = std::move(idle->second);
    readers_.erase(idle);
    return reader;
  }

  void Put(const Video& video, std::unique_ptr<FrameReader> reader) {
    const std::scoped_lock lock(mutex_);
    readers_.emplace_back(&video, std::move(reader));
    if (readers_.size() > most_) readers_.erase(readers_.begin());
  }

 private:
  using Entry = std::pair<const Video*, std::unique_ptr<FrameReader>>;

  const std::size_t most_;
  std::mutex mutex_;
  std::vector<Entry> readers_;  // Oldest first.
};

}  // namespace viva
