#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "viva/value.h"

namespace viva {

absl::StatusOr<std::string> EncodePng(const Image& image);

}  // namespace viva
