#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/segment.h"
#include "media/clock/dates.h"
#include "media/ffmpeg.h"

namespace viva {

// The times of recording that DV and AVCHD camcorders put in their frames, to the second.
struct FrameStamps {
  struct Stamp {
    std::size_t packet = 0;
    WrittenDate date;
  };

  // Notes the stamp of the packet with this number, if it has one.
  void Read(AVCodecID codec, const AVPacket& packet, std::size_t number);

  std::vector<Stamp> stamps;  // By packet.
  Capture camera;             // The first place and device that a frame gives.
};

}  // namespace viva
