#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "files/byte_source.h"
#include "media/frame_index.h"

// What the releases that wrote format 1 read otherwise than this one, so that the results which
// they cached for it can be told from those that still hold.

namespace viva {

// Whether format 1 gave other pixels for the same packets, as it did for cropped or HDR video. The
// header and the first keyframe tell, and it fails if those cannot be read.
absl::StatusOr<bool> WasMisreadByFormat1(const std::shared_ptr<const ByteSource>& source);

// Whether each frame of the `old` index has the same number in `fresh`, and decodes from the same
// keyframe. `fresh` may have further frames.
bool KeepsFrames(const PacketIndex& old, const PacketIndex& fresh);

// Whether two indexes of sound give the same samples.
bool IsSameSound(const PacketIndex& old, const PacketIndex& fresh);

}  // namespace viva
