#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/gpu.h"
#include "core/lru_cache.h"
#include "core/mutex.h"
#include "core/query_metrics.h"
#include "store/measurements.h"
#include "video/stored_images.h"
#include "video/video_source.h"

namespace viva {

// Decoded frames, by handle. A null frame is too damaged to decode.
using Frames = absl::flat_hash_map<std::int64_t, absl::StatusOr<FramePtr>>;

// Keeps the readers of one query open between uses, so that a video is opened once, and not for
// each thread, GOP or round of sampling. Thread-safe.
class ReaderPool {
 public:
  // New readers decode on each of `gpus` in turn.
  explicit ReaderPool(std::size_t threads, Gpus gpus = {})
      : capacity_(threads), gpus_(std::move(gpus)), open_(threads) {}

  // Null if no reader of the video is idle.
  std::unique_ptr<FrameReader> TakeIdle(const Video& video);
  absl::StatusOr<std::unique_ptr<FrameReader>> NewReader(const Video& video,
                                                         const VideoSource& source,
                                                         QueryMetrics& metrics);
  void Put(const Video& video, std::unique_ptr<FrameReader> reader);

 private:
  using Entry = std::pair<const Video*, std::unique_ptr<FrameReader>>;

  const std::size_t capacity_;
  const Gpus gpus_;
  std::atomic<std::size_t> next_gpu_ = 0;
  LruCache<const Video*, OpenSegment> open_;
  Mutex mutex_;
  std::vector<Entry> idle_ ABSL_GUARDED_BY(mutex_);  // The oldest is first.
};

// Gives the readers from which a plan node gets its pixels, and counts their work. This class
// decodes. A dry run's subclass only counts, and a worker's has readers of its own. Thread-safe.
class FrameProvider {
 public:
  FrameProvider(std::shared_ptr<ReaderPool> readers, VideoSource source,
                std::shared_ptr<QueryMetrics> metrics, Measurements measurements = Measurements())
      : readers_(std::move(readers)),
        source_(std::move(source)),
        metrics_(std::move(metrics)),
        measurements_(measurements) {}
  virtual ~FrameProvider() = default;

  // Whether its readers read the videos' bytes, so that fetching those ahead is of use.
  virtual bool reads_bytes() const { return true; }

  // Adds decoding to the metrics and, unless `video` is null, to the measured costs.
  void RecordDecoding(const Video* video, std::string_view stored_edits, FrameReader::Work work,
                      double seconds) const;

 protected:
  friend class FrameStream;

  // Opens a reader for a video that has no idle one in the pool.
  virtual absl::StatusOr<std::unique_ptr<FrameReader>> Open(const Video& video, const Rows& frames);
  virtual std::unique_ptr<FrameReader> Open(const Video& video, StoredFrames stored);
  // The seconds to record for decoding that took `seconds` on the clock.
  virtual double SecondsOf(const Video&, std::string_view /*stored_edits*/, std::int64_t /*frames*/,
                           double seconds) const {
    return seconds;
  }

  const std::shared_ptr<ReaderPool> readers_;
  const VideoSource source_;
  const std::shared_ptr<QueryMetrics> metrics_;
  const Measurements measurements_;
};

// Decodes chosen frames of one video, in order. Once its reader fails, all later frames have that
// error. The provider must outlive it.
class FrameStream {
 public:
  // `frames` must rise strictly. With `stored`, it reads them from that stored image.
  FrameStream(FrameProvider& provider, const Video& video, Rows frames,
              std::optional<StoredFrames> stored = {});

  bool done() const { return remaining_.empty(); }
  // Adds the frames up to and including the handle `last` to `frames`. While `poll` fails, they get
  // its error and are not decoded.
  void ReadUntil(std::int64_t last, Frames& frames,
                 absl::FunctionRef<absl::Status()> poll = absl::OkStatus);

 private:
  absl::StatusOr<FramePtr> ReadNext();

  FrameProvider* provider_;
  const Video* video_;
  std::string stored_edits_;  // Empty if it reads the video itself.
  absl::StatusOr<std::unique_ptr<FrameReader>> reader_;
  Rows remaining_;  // In reverse order.
};

}  // namespace viva
