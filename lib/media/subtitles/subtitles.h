#pragma once

#include <cstdint>
#include <vector>

#include "core/cues.h"
#include "media/ffmpeg.h"

namespace viva {

using SubtitlePackets = std::vector<av::Ptr<AVPacket>>;

// Whether the stream holds subtitles as text, and not as pictures.
bool HoldsText(const AVStream& stream);

// The cues in a track's packets. `origin` is the time of the video's first frame, in microseconds.
Cues DecodeSubtitles(const AVCodecParameters& codec, const SubtitlePackets& packets,
                     AVRational time_base, std::int64_t origin = 0);

}  // namespace viva
