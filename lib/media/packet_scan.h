#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "media/demuxer.h"

namespace viva {

// What the container and the frame's header say about a packet.
struct ScannedPacket {
  std::int64_t offset = -1;
  std::int64_t size = 0;
  std::int64_t pts = AV_NOPTS_VALUE;
  std::int64_t dts = AV_NOPTS_VALUE;
  std::int64_t duration = 0;
  int picture_order = 0;  // H.264 and HEVC only.
  bool is_b_frame = false;
  bool is_key = false;
  bool is_shown = true;
};

struct PacketScan {
  std::vector<ScannedPacket> packets;
  std::string damage;  // Empty if none was seen.
  // From a photo's EXIF data: whether it is stored on its side.
  bool exif_transposes = false;
};

// Reads every packet of the video stream, and decodes none.
absl::StatusOr<PacketScan> ScanPackets(Demuxer& demuxer, const std::stop_token& stop);

}  // namespace viva
