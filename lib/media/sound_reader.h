#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "files/byte_source.h"
#include "media/frame_index.h"
#include "viva/value.h"

namespace viva {

struct SoundFormat {
  int rate = Audio::kRate;
  int channels = 1;
};

struct DecodedSound {
  std::vector<float> samples;  // The channels are interleaved.
  bool damaged = false;        // Some of it could not be decoded, and is silent.
  std::int64_t bytes_read = 0;
};

// Some whole seconds of a segment's sound, counted from its first frame.
// Where the track has nothing, they are silent. It reads only their packets, and
// gives the same samples every time. An error gives the cause alone.
absl::StatusOr<DecodedSound> DecodeSound(std::shared_ptr<const ByteSource> source,
                                         PacketIndex index, std::int64_t first_second, int seconds,
                                         SoundFormat format);

}  // namespace viva
