#pragma once

#include <cstdint>
#include <memory>

#include "core/segment.h"
#include "files/byte_source.h"

namespace viva {

enum class Likeness : std::uint8_t { kDifferent, kAlike, kSame };

// Whether two video streams of a source show one picture, at whatever sizes. No container says that
// of a proxy, so this decodes up to three keyframes of `larger`, and the frames of `smaller` around
// their times. Streams that cannot be decoded are different, and blank ones are at most alike.
Likeness ComparePictures(const std::shared_ptr<const ByteSource>& source, const PackedIndex& larger,
                         const PackedIndex& smaller);

}  // namespace viva
