#pragma once

#include "model/resampling.h"
#include "viva/value.h"

namespace viva {

// Resizes as torchvision does for 8-bit images: across and then down, rounding to bytes after each
// pass. Preprocess is faster and rounds nothing, but some models notice the difference.
Image ResizeInBytes(const Image& image, Size size, Filter filter);

}  // namespace viva
