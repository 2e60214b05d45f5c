#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/stopwatch.h"
#include "exec/found_events.h"
#include "exec/operators/frame_rows.h"

namespace viva {

// What a search knows of a row. A row that fails is emitted like a hit, so that the next node
// reports its error.
enum class SearchVerdict : std::uint8_t { kUnknown, kMiss, kHit, kFailed };

// Shows the hits that a search has not yet given as unfinished windows. Each window begins and ends
// with a hit, and joins those that are near each other with no known miss between them.
class HitWindows {
 public:
  // It does nothing unless the context has FoundEvents that take the windows of this search.
  explicit HitWindows(const ScanParts& parts);

  void NoteGiven(std::span<const std::uint32_t> rows);
  // Both lists are by row. It goes through all rows, so it does nothing if it has done so lately.
  absl::Status Show(std::span<const std::int64_t> frames, std::span<const SearchVerdict> verdicts);

 private:
  // The rows are those of one video, from `begin` up to `end`.
  absl::Status AddWindows(std::span<const std::int64_t> frames,
                          std::span<const SearchVerdict> verdicts, std::size_t begin,
                          std::size_t end);

  FoundEvents* const events_;
  const std::shared_ptr<FrameRows> table_;
  const QueryContext& context_;
  std::vector<bool> is_given_;
  Stopwatch since_shown_;
  double seconds_to_wait_ = 0;
  // The first few windows of the pass that is under way, and how many it has.
  std::vector<Window> windows_;
  std::int64_t count_ = 0;
};

}  // namespace viva
