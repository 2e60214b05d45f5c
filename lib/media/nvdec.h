#pragma once

#include "absl/status/statusor.h"
#include "core/gpu.h"
#include "media/ffmpeg.h"

// Decoding on an NVIDIA GPU. A surface is a frame in its memory, as NV12 or P010.

namespace viva::nvdec {

// A decoder that is yet to be opened. Null if this FFmpeg or this driver has none, or if the codec
// leaves a decoder room to give other pixels than the CPU's.
av::Ptr<AVCodecContext> NewDecoder(AVCodecID codec, const Gpu& gpu);

// Whether a surface that has just left `decoder` holds all that the CPU would have made of it.
bool MatchesCpu(const AVFrame& surface, const AVCodecContext& decoder);

// In the host's memory, laid out as the CPU's decoder would have it. Requires MatchesCpu.
absl::StatusOr<av::Ptr<AVFrame>> Download(const AVFrame& surface);

}  // namespace viva::nvdec
