#pragma once

#include <cstdint>
#include <optional>

#include "media/demuxer.h"
#include "media/frame_index.h"
#include "media/packet_scan.h"

namespace viva {

// The index of the sound's packets, if there are any. Its `frames` are their times on the video's
// clock: microseconds after `origin`, which is when the first frame is shown. The video's packets
// must have been through DisplayOrder.
std::optional<PacketIndex> IndexSound(const Demuxer& demuxer, const PacketScan& scan,
                                      std::int64_t origin);

}  // namespace viva
