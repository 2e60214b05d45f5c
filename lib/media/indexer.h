#pragma once

#include <memory>
#include <stop_token>

#include "absl/status/statusor.h"
#include "core/cues.h"
#include "core/segment.h"
#include "files/byte_source.h"

namespace viva {

struct IndexedSegment {
  Segment segment;  // Without its id, fingerprint and transcript.
  PackedIndex index;
  Cues subtitles;  // From the best text track, or else from the closed captions.
};

// Numbers the frames of a source. It reads all of it, unless it can skim. An error gives the cause
// alone.
absl::StatusOr<IndexedSegment> IndexSegment(const std::shared_ptr<const ByteSource>& source,
                                            const std::stop_token& stop = {});

}  // namespace viva
