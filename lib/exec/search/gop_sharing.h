#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "exec/operators/frame_rows.h"

namespace viva {

// Keeps a sample from decoding the same GOPs again and again. A frame is decoded from its keyframe,
// and if other rows of its GOP are tested later, that decoding was wasted. This class says which
// rows to test early to spare that. A sampler learns their outcomes only when it proposes them, so
// no draw is biased, and no answer depends on the times that steer this.
//
// It adds no rows under a budget, or where a service is called, since their calls are not free.
class GopSharing {
 public:
  // A rough forecast of the rest of a sample.
  struct Outlook {
    double draws = HUGE_VAL;
    bool are_foreseen = false;  // They can be run ahead; see DrawsAhead.
  };

  // `calls` are those that testing a row may take.
  GopSharing(const ScanParts& parts, ExprList calls);

  // `frames` are the rows, and must outlive this. A row is open until it has been tested.
  absl::Status Begin(std::span<const std::int64_t> frames, std::vector<bool> is_open);
  bool has_begun() const { return !is_open_.empty(); }
  bool IsOpen(std::uint32_t row) const { return is_open_[row]; }

  // Gives the open rows of `wanted` in order, with any that should share their decoding, and takes
  // them all as tested. Once the waste comes to 4% of a full scan, GOPs are tested whole,
  // unless the outlook, which is only then asked for, is that drawing on costs much less.
  Rows Widen(Rows wanted, absl::FunctionRef<Outlook()> outlook);

  // Adds the rows that follow `row` in a direction of 1 or -1, until testing them outweighs the
  // decoding of `row`.
  void AddRowsAlong(std::uint32_t row, int direction, Rows& rows) const;
  // How many of the coming draws to run now, because they would share GOPs.
  std::size_t DrawsAhead(double draws_left) const;
  // Where there are very few GOPs, the rows that make a pass over them worth while. Otherwise 0.
  std::size_t RowsPerRound() const;

 private:
  struct Gop {
    std::int64_t keyframe = 0;  // A handle.
    std::uint32_t begin = 0;    // Its rows.
    std::uint32_t end = 0;
    std::uint32_t open = 0;
    double seconds_per_frame = 0;
    double wasted = 0;  // In seconds, as are the like below.
  };

  std::size_t GopOf(std::uint32_t row) const;
  double SecondsToReach(const Gop& gop, std::uint32_t row) const;
  void AddOpenRows(const Gop& gop, Rows& rows) const;
  bool WastesTooMuch(double more_waste = 0) const;
  bool BeatsScanning(const Outlook& outlook) const;
  // Brings the costs up to date with what the last round measured.
  void Measure();
  void Close(const Rows& rows);

  const ExprList calls_;
  const std::shared_ptr<FrameRows> table_;
  QueryContext& context_;

  std::span<const std::int64_t> frames_;
  std::vector<bool> is_open_;
  std::vector<Gop> gops_;  // Empty if no rows are ever added.
  double first_open_rows_ = 0;
  double open_rows_ = 0;
  double open_gops_ = 0;
  double first_decoding_ = 0;  // Of all GOPs that had open rows.
  double open_decoding_ = 0;
  double wasted_ = 0;

  // Stored images, intermediates and cheaper conditions spare decoding, and a codec's speed is a
  // guess. So the seconds above are scaled by those measured over those expected.
  double scale_ = 1;
  double expected_decoding_ = 0;
  double earlier_decoding_ = 0;  // What the node had spent before the first round.
  double seconds_per_test_ = 0;  // 0 until it has been measured.
};

}  // namespace viva
