#pragma once

#include <memory>

#include "media/frame_reader.h"
#include "media/indexer.h"
#include "viva/frame_source.h"

// An application's FrameSource as a segment, in which every frame is a keyframe.

namespace viva {

inline bool IsFrameSource(const Segment& segment) { return segment.codec == "FrameSource"; }

// Reads the first frame, for its size. An error does not name the source.
absl::StatusOr<IndexedSegment> IndexFrameSource(const FrameSource& source);

OpenSegment OpenFrameSource(std::shared_ptr<const FrameSource> source);

}  // namespace viva
