#pragma once

#include <optional>

#include "media/ffmpeg.h"

// Thermal, scientific and depth cameras store measurements, which fill a small part of a deep grey
// format's range. Taking the top eight bits would leave such a picture flat.

namespace viva {

// Whether the frame is grey, with integers of over 12 bits or with 32-bit floats.
bool IsDeepGrey(const AVFrame& frame);

// The values that are shown as black and as white.
struct GreyRange {
  double black = 0;
  double white = 1;
};

// The range that gives a deep grey frame its contrast, judged by this frame alone. None for an
// ordinary picture of integers, which is converted as any other is.
std::optional<GreyRange> ChooseGreyRange(const AVFrame& frame);

// Writes a deep grey frame into `grey8`, which has its size. NaN is black.
void MapGreyRange(const AVFrame& frame, GreyRange range, AVFrame& grey8);

}  // namespace viva
