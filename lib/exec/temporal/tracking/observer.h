#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "exec/eval/subplan_runner.h"

namespace viva {

// An id has room for this many detections of a frame.
inline constexpr std::size_t kMostBoxesTracked = 1'000;

// What the subplan of a TrackJob gave for one frame.
struct FrameObservation {
  bool IsWeak(std::size_t detection) const { return detection >= shown.value_or(0); }

  std::vector<Detection> found;
  std::optional<std::size_t> shown;  // How many of them the query sees. None for NULL.
  std::string appearance;
  std::string digest;  // Of `found` and `appearance`.
};
using ObservationPtr = std::shared_ptr<const FrameObservation>;

// Runs that subplan on frames, which need not be rows. Blocks overlap, so a frame that something
// still holds is not run again: a read-only database could not get it from the cache.
class FrameObserver {
 public:
  // The subplan must outlive the observer.
  explicit FrameObserver(SubplanRunner& subplan) : subplan_(subplan) {}

  // Observes the frames, which may come in any order, with one run.
  absl::Status Fetch(std::vector<std::int64_t> frames);
  // Requires a frame that was fetched since the last Trim.
  const ObservationPtr& At(std::int64_t frame) const { return held_.at(frame); }
  // Forgets the frames that nothing else holds.
  void Trim();

 private:
  SubplanRunner& subplan_;
  absl::flat_hash_map<std::int64_t, ObservationPtr> held_;
};

}  // namespace viva
