#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "media/ffmpeg.h"

namespace viva {

// Whether decoding can start only at the first keyframe. SMC's tables of colours outlast its
// keyframes, and FFmpeg marks as a keyframe every frame of RPZA, also one that skips blocks.
inline bool HasFalseKeyframes(AVCodecID codec) {
  return codec == AV_CODEC_ID_SMC || codec == AV_CODEC_ID_RPZA;
}

// Follows the parameter sets that H.264 and HEVC keyframes carry. Some encoders send them only
// once, so where recordings were joined, a keyframe may rely on those of an earlier one.
class ParameterSets {
 public:
  explicit ParameterSets(const AVCodecParameters& codec);

  // Whether decoding can start at this packet, given the container's own settings. It must be shown
  // every packet, in the order of the file.
  bool CanStartAt(const AVPacket& packet);

 private:
  AVCodecID codec_;
  std::string extradata_;
  bool has_had_key_ = false;
  std::set<int> replaced_;  // The types of NAL unit that have differed from those in `extradata_`.
};

}  // namespace viva
