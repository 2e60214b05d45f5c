#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "media/demuxer.h"
#include "media/packet_scan.h"

namespace viva {

struct ShownFrame {
  std::size_t packet = 0;
  std::int64_t time = 0;  // In ticks of the stream. It never falls from one frame to the next.
  std::int64_t duration = 1;
};

// The frames that a player shows, in its order. Goes by the container's timestamps where they tell
// the order, and else by the frames' own headers. It mends the packets' times on the way.
std::vector<ShownFrame> DisplayOrder(const Demuxer& demuxer, std::vector<ScannedPacket>& packets);

}  // namespace viva
