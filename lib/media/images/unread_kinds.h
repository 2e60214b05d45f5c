#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "files/byte_source.h"

// Kinds of picture and document that VIVA does not read. Each is refused by its name.

namespace viva {

// Fails if a file that begins so is of such a kind.
absl::Status RefuseUnreadKind(std::string_view head);

// For a file that begins like a TIFF. Fails if it holds a camera's sensor data, unless it is a DNG
// that FFmpeg can develop. Returns whether it is such a DNG.
absl::StatusOr<bool> RefuseCameraRaw(const std::shared_ptr<const ByteSource>& source);

}  // namespace viva
