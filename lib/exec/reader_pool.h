#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "core/recent.h"
#include "exec/video_access.h"
#include "media/decoder_check.h"
#include "media/frame_reader.h"
#include "store/catalog.h"

namespace viva {

// Lends readers to threads, so that a video is opened once: not for each thread, each of its GOPs,
// or each round of a chooser. Thread-safe.
class ReaderPool {
 public:
  // New readers take turns among `gpus`.
  explicit ReaderPool(std::size_t threads, Gpus gpus = {})
      : most_(threads), gpus_(std::move(gpus)), open_(threads) {}

  // One that was given back. Null if it has none of that video.
  std::unique_ptr<FrameReader> TakeIdle(const Video& video) {
    const std::scoped_lock lock(mutex_);
    const auto idle = std::ranges::find(readers_, &video, &Entry::first);
    if (idle == readers_.end()) return nullptr;
    std::unique_ptr<FrameReader> reader = std::move(idle->second);
    readers_.erase(idle);
    return reader;
  }

  absl::StatusOr<std::unique_ptr<FrameReader>> Take(const Video& video, const Archive& archive,
                                                    Tally* tally) {
    if (std::unique_ptr<FrameReader> idle = TakeIdle(video)) return idle;
    ASSIGN_OR_RETURN(const auto frames,
                     open_.Get(&video, [&] { return OpenFrames(video, archive, tally); }));
    const Gpu* gpu = gpus_.empty() ? nullptr : gpus_[turn_++ % gpus_.size()].get();
    return NewReader(video, *frames, gpu && IsDecoderRight(*gpu, video, *frames) ? gpu : nullptr);
  }

  void Put(const Video& video, std::unique_ptr<FrameReader> reader) {
    const std::scoped_lock lock(mutex_);
    readers_.emplace_back(&video, std::move(reader));
    if (readers_.size() > most_) readers_.erase(readers_.begin());
  }

 private:
  using Entry = std::pair<const Video*, std::unique_ptr<FrameReader>>;

  // Each GPU's decoder is compared with the CPU's once in a process, for each codec and size.
  static bool IsDecoderRight(const Gpu& gpu, const Video& video, const OpenSegment& frames) {
    static std::mutex mutex;
    static std::map<std::tuple<int, std::string, int, int>, bool> verdicts;
    const Segment& segment = video.segment;
    const std::scoped_lock lock(mutex);
    const auto [verdict, is_new] =
        verdicts.try_emplace({gpu.index(), segment.codec, segment.width, segment.height});
    if (is_new) verdict->second = DecodesLikeCpu(frames, segment.frames, gpu);
    return verdict->second;
  }

  const std::size_t most_;
  const Gpus gpus_;
  std::atomic<std::size_t> turn_ = 0;
  Recent<const Video*, OpenSegment> open_;
  std::mutex mutex_;
  std::vector<Entry> readers_;  // Oldest first.
};

}  // namespace viva
