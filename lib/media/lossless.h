#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "viva/value.h"

// One frame of Ut Video, a lossless codec that is quick to decode and has only keyframes, behind
// what a container would say of it. docs/storage.md gives the layout.

namespace viva {

absl::StatusOr<std::string> EncodeLossless(const Image& image);
absl::StatusOr<Image> DecodeLossless(std::string_view encoded);

}  // namespace viva
