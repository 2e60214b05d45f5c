#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "files/byte_source.h"
#include "media/demuxer.h"
#include "media/packet_scan.h"

namespace viva {

struct SoundChoice {
  std::vector<std::int64_t> channel_signs;  // As in PacketIndex.
  std::vector<std::string> warnings;
};

// Finds the track and the channels that have the sound, by decoding the scan's samples. It leaves
// that track in `demuxer.sound()`, and its packets in `scan.sound`. It reads `source` only for a
// scan that was skimmed, and fails only if that does.
absl::StatusOr<SoundChoice> ChooseSoundByListening(const ByteSource& source, Demuxer& demuxer,
                                                   PacketScan& scan);

}  // namespace viva
