#pragma once

#include <cstdint>
#include <memory>

#include "media/frame_reader.h"
#include "media/sound_reader.h"

// Reads files that were joined end to end. Each part has a demuxer and a decoder of its own.

namespace viva {

// OpenSegment::Open and DecodeSound, for an index that has parts.
OpenSegment OpenJoinedFrames(std::shared_ptr<const ByteSource> source, PacketIndex index);
absl::StatusOr<DecodedSound> DecodeJoinedSound(const std::shared_ptr<const ByteSource>& source,
                                               const PacketIndex& index, std::int64_t first_second,
                                               int seconds, SoundFormat format);

}  // namespace viva
