#pragma once

#include <memory>

#include "media/frame_reader.h"
#include "media/indexer.h"
#include "viva/frame_source.h"

// An application's FrameSource as a segment, in which every frame is a keyframe.

namespace viva {

inline bool IsOwnFrames(const Segment& segment) { return segment.codec == "FrameSource"; }

// It reads the first frame, for its size. An error gives the cause alone.
absl::StatusOr<IndexedSegment> IndexOwnFrames(const FrameSource& source);

OpenSegment OpenOwnFrames(std::shared_ptr<const FrameSource> source);

}  // namespace viva
