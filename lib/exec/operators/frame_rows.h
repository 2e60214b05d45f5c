#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/lru_cache.h"
#include "core/mutex.h"
#include "exec/operator.h"
#include "video/timing.h"

namespace viva {

// The rows of a video table, for one query.
//
// A scan or a search gives only the rows' frames. Every other column is a function of the frame,
// and is computed on the thread pool, for just the rows that come to need it. Thread-safe.
class FrameRows : public std::enable_shared_from_this<FrameRows> {
 public:
  FrameRows(const Table& table, const QueryContext& context);

  // Makes a batch whose one column is the frame, as scans and searches give.
  static Batch BatchOf(std::vector<std::int64_t> frames);

  const Table& table() const { return table_; }
  const Batch& per_video() const { return per_video_; }

  // The first use of a video reads its frame index.
  absl::StatusOr<std::shared_ptr<const Timing>> TimingOf(const Video& video);

  // Rewrites the node to read no column but the frame. Its input must be in the order of a scan.
  node::Evaluate OverFrames(node::Evaluate evaluate);

 private:
  // Calls `visit(place in the table, first row, handles)` for each run of one video's frames.
  void ForEachVideo(const Column& frames, const auto& visit) const;
  Column PerVideo(std::size_t slot, const Column& frames) const;
  Column Times(std::size_t slot, const Column& frames, Faults& faults);
  Column Transcripts(const Column& frames, Faults& faults);

  const std::shared_ptr<const Catalog> catalog_;  // Keeps the table alive.
  const Table& table_;
  const VideoSource video_source_;
  const TranscriptStore& transcripts_;
  const std::shared_ptr<QueryMetrics> metrics_;
  const Batch per_video_;
  LruCache<std::string, CueTrack> tracks_;  // By digest.

  Mutex mutex_;
  absl::flat_hash_map<std::int64_t, std::shared_ptr<const Timing>> timings_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::int64_t> oldest_first_ ABSL_GUARDED_BY(mutex_);
  std::size_t frames_held_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace viva
