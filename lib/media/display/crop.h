#pragma once

#include <cstdint>

#include "core/planes.h"
#include "media/ffmpeg.h"

// The crop that a container asks for, on top of the one that the decoder has made.

namespace viva {

// The pixels to leave out at each side of a stored picture.
struct Margins {
  std::int64_t top = 0;
  std::int64_t bottom = 0;
  std::int64_t left = 0;
  std::int64_t right = 0;

  friend bool operator==(const Margins&, const Margins&) = default;
};

// A part of a stored picture.
struct Crop {
  int x = 0;
  int y = 0;
  Size size;
};

// A stream's margins refer to the width and the height in its parameters.
Margins MarginsOf(const AVCodecParameters& codec);
void SetMargins(AVCodecParameters& codec, const Margins& margins);

// The part that is shown of a frame of the size `decoded`, where the container gives these margins
// for the size `stored`. It is never empty: margins that would leave nothing are ignored.
Crop CropOf(Size stored, const Margins& margins, Size decoded);

}  // namespace viva
