#pragma once

#include <cstdint>

#include "core/gpu.h"
#include "media/frame_reader.h"

namespace viva {

// Whether a reader that is given the GPU decodes the first few of the segment's `frames` to exactly
// the CPU's pixels. It is false if there is nothing to compare.
bool DecodesLikeCpu(const OpenSegment& segment, std::int64_t frames, const Gpu& gpu);

}  // namespace viva
