#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "media/frame_index.h"

// Which bytes a FrameReader will read, told from the index alone.

namespace viva {

// To open a source of that size: all around the packets, and the first few of those.
std::vector<ByteRange> RangesOfHeader(const PacketIndex& index, std::int64_t size);

// Of each GOP, from its keyframe to the last packet that one of the frames needs. `packet_of` is
// the index's PacketsOfFrames.
std::vector<ByteRange> RangesOfFrames(const PacketIndex& index,
                                      std::span<const std::uint32_t> packet_of,
                                      std::span<const std::uint32_t> frames);

}  // namespace viva
