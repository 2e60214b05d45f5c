#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/frame.h"

namespace viva {

// Belongs in the key of whatever caches an appearance or a track. It changes when either would.
std::string_view TrackerVersion();

// Bytes that say how the frame and each of the boxes in it look: a thumbnail, and colours by
// stripes. They take some 600 bytes, and 32 for each box. No model runs.
absl::StatusOr<std::string> DescribeAppearance(const Frame& frame,
                                               std::span<const Detection> found);

}  // namespace viva
