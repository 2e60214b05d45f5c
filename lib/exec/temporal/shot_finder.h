#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "exec/eval/subplan_runner.h"
#include "exec/operators/video_clock.h"
#include "vision/shots/shot_signal.h"

namespace viva {

// What one query has learnt about where the shots of a video begin. It examines blocks of frames in
// any order. A boundary depends only on the frames within ShotReach of it, which are read too, so
// the order changes nothing.
class ShotFinder {
 public:
  using Range = std::pair<std::int64_t, std::int64_t>;  // From a first frame up to an end.

  // Frames to examine together, and those whose signals that takes.
  struct Piece {
    Range own;
    Range read;
  };

  // The video must outlive the finder.
  ShotFinder(const Video& video, VideoClock clock);

  const Video& video() const { return video_; }

  // Has the next TakePieces cover these frames, as far as they have not been examined.
  void Request(Range frames);
  // Requests up to `reach` frames more on each side where the frame's shot has no known end yet.
  void RequestShotAt(std::int64_t frame, std::int64_t reach);
  bool has_requests() const { return !requested_.empty(); }
  std::vector<Piece> TakePieces();
  // `signals` are those of `piece.read`.
  void Examine(const Piece& piece, std::span<const std::optional<ShotSignal>> signals);

  // The shots that have some of these frames, by the boundaries that are known.
  std::vector<Range> ShotsIn(Range frames) const;

 private:
  const Video& video_;
  VideoClock clock_;
  double fps_;
  std::vector<Range> stretches_;       // The frames that are not erased.
  std::set<std::int64_t> boundaries_;  // With both ends of each stretch.
  std::set<std::int64_t> unexamined_;  // Blocks, apart from those that are requested.
  std::set<std::int64_t> requested_;
};

// The signals of these frames, which must be in the order of a scan. A frame has none if it cannot
// be decoded.
absl::StatusOr<std::vector<std::optional<ShotSignal>>> ReadShotSignals(
    std::vector<std::int64_t> frames, SubplanRunner& subplan);

// Examines all that the finders have requested, with short videos together so that they fill the
// cores. Returns whether there was anything.
absl::StatusOr<bool> ExamineRequests(std::span<ShotFinder* const> finders, SubplanRunner& subplan);

}  // namespace viva
