#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "media/frame_index.h"
#include "media/indexer.h"

namespace viva {

// One of the files that were joined end to end, indexed as if it were alone.
struct IndexedPart {
  IndexedSegment indexed;
  ByteRange bytes;
  std::int64_t origin = 0;  // The first frame's time on the container's clock, in microseconds.
};

// Makes one segment of one or more parts, whose frame numbers and times run on.
absl::StatusOr<IndexedSegment> JoinParts(std::span<const IndexedPart> parts);

// The index of a part's own bytes. Its `frames` still count from the start of the whole.
PacketIndex IndexOfPart(const PacketIndex& whole, std::size_t part);

}  // namespace viva
