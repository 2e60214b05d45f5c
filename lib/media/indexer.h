#pragma once

#include <memory>
#include <stop_token>

#include "absl/status/statusor.h"
#include "core/segment.h"
#include "media/byte_source.h"

namespace viva {

struct IndexedSegment {
  Segment segment;  // Without its id and fingerprint.
  PackedIndex index;
};

// Reads a source from end to end and numbers its frames. An error gives the cause alone.
absl::StatusOr<IndexedSegment> IndexSegment(const std::shared_ptr<const ByteSource>& source,
                                            const std::stop_token& stop = {});

}  // namespace viva
