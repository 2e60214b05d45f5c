#pragma once

#include <memory>
#include <stop_token>
#include <vector>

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

// Numbers the frames of each camera of a source, in the order of Segment::track. It reads all of
// the source, unless it can skim. An error gives the cause alone.
absl::StatusOr<std::vector<IndexedSegment>> IndexTracks(
    const std::shared_ptr<const ByteSource>& source, const std::stop_token& stop = {});

// One of the segments that IndexTracks gives.
absl::StatusOr<IndexedSegment> IndexSegment(const std::shared_ptr<const ByteSource>& source,
                                            const std::stop_token& stop = {}, int track = 0);

}  // namespace viva
