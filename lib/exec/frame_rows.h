#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/recent.h"
#include "exec/operator.h"
#include "exec/timing.h"

namespace viva {

// The rows of a video table, for one query.
//
// Whatever chooses rows gives only their frames. Every other column is a function of the frame, and
// is computed by the workers, for just the rows that come to need it. Thread-safe.
class FrameRows : public std::enable_shared_from_this<FrameRows> {
 public:
  FrameRows(const Table& table, const QueryContext& context);

  // A batch whose one column is the frame, as a chooser gives it.
  static Batch BatchOf(std::vector<std::int64_t> frames);

  const Table& table() const { return table_; }
  const Batch& per_video() const { return per_video_; }

  // The first use of a video reads its frame index.
  absl::StatusOr<std::shared_ptr<const Timing>> TimingOf(const Video& video);

  // The same step, reading no column but the frame. Its input must be in the order of a scan.
  step::Evaluate OverFrames(step::Evaluate evaluate);

 private:
  // Calls `visit(place in the table, first row, handles)` for each run of one video's frames.
  void ForEachVideo(const Column& frames, const auto& visit) const;
  Column PerVideo(std::size_t slot, const Column& frames) const;
  Column Times(std::size_t slot, const Column& frames, Faults& faults);
  Column Transcripts(const Column& frames, Faults& faults);

  const std::shared_ptr<const Catalog> catalog_;  // It owns the table.
  const Table& table_;
  const Archive archive_;
  const TranscriptStore& transcripts_;
  const std::shared_ptr<Tally> tally_;
  const Batch per_video_;
  Recent<std::string, CueTrack> tracks_;  // By digest.

  std::mutex mutex_;
  absl::flat_hash_map<std::int64_t, std::shared_ptr<const Timing>> timings_;  // By video.
  std::deque<std::int64_t> oldest_first_;
  std::size_t frames_held_ = 0;
};

}  // namespace viva
