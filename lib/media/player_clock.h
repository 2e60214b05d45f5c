#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "files/byte_source.h"
#include "media/frame_index.h"

namespace viva {

// The seconds that a player's clock shows at the first frame. That clock starts with the earliest
// track, which may be the sound. An error gives the cause alone.
absl::StatusOr<double> PlayerTimeOfFirstFrame(std::shared_ptr<const ByteSource> source,
                                              const PacketIndex& index);

}  // namespace viva
