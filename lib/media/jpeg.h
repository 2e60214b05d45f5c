#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "viva/value.h"

namespace viva {

// A JPEG file of high quality. A picture with a side over `max_side` is shrunk, in proportion.
absl::StatusOr<std::string> EncodeJpeg(const Image& image, int max_side);

}  // namespace viva
