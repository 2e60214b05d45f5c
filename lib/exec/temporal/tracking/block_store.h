#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "core/tracking.h"
#include "exec/temporal/tracking/block.h"

namespace viva {

// Makes the blocks of a table, and holds the latest few.
class BlockStore {
 public:
  // The job, the subplan and the context must outlive the store.
  BlockStore(const TrackJob& job, std::shared_ptr<FrameRows> rows, SubplanRunner& subplan,
             QueryContext& context)
      : job_(job), frames_(std::move(rows)), observer_(subplan), context_(context) {}

  const CameraFrames& frames() const { return frames_; }
  FrameObserver& observer() { return observer_; }

  // The key of the block that owns a frame, which is the handle of its first row.
  absl::StatusOr<std::int64_t> KeyOf(const CameraFrame& frame) const;
  // The rows of a block, for which nothing is run.
  absl::StatusOr<TrackBlock> Outline(std::int64_t key) const;

  // Makes several blocks together, so that each run of the subplan has work for all threads.
  absl::StatusOr<std::vector<BlockPtr>> Get(std::span<const std::int64_t> keys);
  absl::StatusOr<BlockPtr> Get(std::int64_t key);

 private:
  absl::Status ObserveRows(std::span<TrackBlock> blocks);
  absl::Status AddMargins(TrackBlock& block) const;
  absl::Status Link(std::span<TrackBlock> blocks);
  // Returns whether it added frames, which are yet to be observed, in place of linking the block.
  absl::StatusOr<bool> LinkOrAddFrames(TrackBlock& block, bool may_add);
  // Fills in the looks that have no observation.
  absl::Status Observe(std::span<TrackBlock> blocks);

  const TrackJob& job_;
  CameraFrames frames_;
  FrameObserver observer_;
  QueryContext& context_;
  std::deque<BlockPtr> held_;  // The latest used is last.
  std::size_t most_held_ = 0;
};

}  // namespace viva
