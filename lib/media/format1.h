#pragma once

#include "media/demuxer.h"

namespace viva {

// Whether the releases that wrote format 1 gave any frame of the demuxer's stream other pixels than
// it has now. It judges by the header and the first keyframe, which it reads through a demuxer of
// its own, and says true where those cannot be read. It does not see H.264 or HEVC whose parameter
// sets change part way, outside FLV: that shows as a packet with ScannedPacket::needs_earlier_key.
bool PixelsDifferFromFormat1(const Demuxer& demuxer);

}  // namespace viva
