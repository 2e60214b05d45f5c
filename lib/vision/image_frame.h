#pragma once

#include "core/frame.h"

namespace viva {

// Pixels that were never in a video, as a frame for models. The image must have some.
FramePtr FrameOf(Image image);

}  // namespace viva
