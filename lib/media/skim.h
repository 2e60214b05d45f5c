#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "media/packet_scan.h"

namespace viva {

// What ScanPackets would find, from the tables of a remote MP4 and without its body. None for any
// other source, or if its first frames show that the tables do not tell all, as where they carry
// captions. `opened` is a demuxer of the source, which stays where it is.
absl::StatusOr<std::optional<PacketScan>> SkimPackets(
    const std::shared_ptr<const ByteSource>& source, const Demuxer& opened,
    const std::stop_token& stop);

}  // namespace viva
