#pragma once

#include <memory>
#include <stop_token>

#include "absl/status/statusor.h"
#include "core/cues.h"
#include "core/segment.h"
#include "media/byte_source.h"

namespace viva {

struct IndexedSegment {
  Segment segment;  // Without its id, fingerprint and transcript.
  PackedIndex index;
  Cues subtitles;  // Of its best text track, or else its closed captions.
};

// Reads a source from end to end and numbers its frames. An error gives the cause alone.
absl::StatusOr<IndexedSegment> IndexSegment(const std::shared_ptr<const ByteSource>& source,
                                            const std::stop_token& stop = {});

}  // namespace viva
