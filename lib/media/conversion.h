#pragma once

#include "media/ffmpeg.h"

namespace viva::av {

// Whether Convert knows this matrix for YUV.
bool KnowsMatrix(AVColorSpace matrix);

// Fills `target`, whose format, size and colours must be set, with padded pixels of its own.
// Returns FFmpeg's code.
int Convert(const AVFrame& source, AVFrame& target);

}  // namespace viva::av
