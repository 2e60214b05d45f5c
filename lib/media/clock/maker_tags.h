#pragma once

#include <optional>

#include "core/segment.h"
#include "media/clock/file_part.h"

namespace viva {

// What camera makers put in an MP4 or QuickTime file, and FFmpeg passes over.
struct MakerTags {
  Capture capture;
  std::optional<double> rate;  // As in ClockSpan.
  bool knows_zone = false;     // A GoPro has recorded its time zone.
};

MakerTags ReadMakerTags(const FilePart& file);

}  // namespace viva
