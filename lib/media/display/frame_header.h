#pragma once

#include "media/demuxer.h"
#include "media/ffmpeg.h"

namespace viva {

// A frame without pixels that has the size, the shape of pixels and the orientation that decoding
// the keyframe would give. They can differ from what the container says, which serves where the
// keyframe is null or cannot be read. It decodes no picture.
av::Ptr<AVFrame> ReadFrameHeader(const Demuxer& demuxer, const AVPacket* keyframe);

}  // namespace viva
