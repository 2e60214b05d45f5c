#pragma once

#include <string_view>

#include "core/planes.h"
#include "media/display/crop.h"

namespace viva {

// The margins around the display rectangle of an MXF file's picture of this stored size, which
// FFmpeg does not read. `head` is the start of the file. A rectangle that is invalid gives none.
Margins MxfMargins(std::string_view head, Size stored);

}  // namespace viva
