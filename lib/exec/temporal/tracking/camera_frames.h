#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/values.h"
#include "exec/operators/frame_rows.h"
#include "exec/temporal/tracking/camera_files.h"

namespace viva {

// A frame of a table's video, which need not be a row.
struct CameraFrame {
  std::int64_t handle() const { return ToHandle({video->id, number}); }

  const Video* video = nullptr;
  std::int64_t number = 0;
  double time = 0;     // In its video.
  double elapsed = 0;  // Since the start of the first of the camera's adjoining files.
};

// Finds rows, and the frames between them, as if a camera's adjoining files were one video.
class CameraFrames {
 public:
  explicit CameraFrames(std::shared_ptr<FrameRows> rows)
      : rows_(std::move(rows)), files_(rows_->table()) {}

  const CameraFiles& files() const { return files_; }
  absl::StatusOr<std::shared_ptr<const Timing>> TimingOf(const Video& video) const {
    return rows_->TimingOf(video);
  }

  absl::StatusOr<CameraFrame> At(std::int64_t handle) const;
  CameraFrame At(const Video& video, const Timing& timing, std::int64_t number) const;

  // The row before or after a row, if there is one.
  absl::StatusOr<std::optional<CameraFrame>> RowBeside(const CameraFrame& row, bool later) const;

  // When the frame before a row is shown, which need not be a row itself. -inf if there is none.
  absl::StatusOr<double> ElapsedBefore(const CameraFrame& row) const;

  // Of the frames between two with no row between them, the one nearest to `elapsed`. None if there
  // is none, or if it was erased or shed.
  absl::StatusOr<std::optional<CameraFrame>> Between(const CameraFrame& before,
                                                     const CameraFrame& after,
                                                     double elapsed) const;

 private:
  std::shared_ptr<FrameRows> rows_;
  CameraFiles files_;
};

}  // namespace viva
