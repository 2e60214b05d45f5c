#pragma once

#include <string>

#include "core/frame.h"

namespace viva {

// Pixels that come from no decoder, as a frame for models. The image must have some.
FramePtr FrameOf(Image image, std::string edits = "");

}  // namespace viva
