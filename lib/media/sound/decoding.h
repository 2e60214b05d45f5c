#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "media/ffmpeg.h"
#include "media/sound_reader.h"

// The steps from a packet of sound to samples, which reading, indexing and recording share.

namespace viva {

// Sound at other rates is not used. That bounds the memory which resampling it takes.
inline constexpr int kLowestSampleRate = 1'000;
inline constexpr int kHighestSampleRate = 768'000;

// Containers round their times. Any more microseconds than this are a gap or an overlap.
inline constexpr std::int64_t kMostSoundJitter = 30'000;
// Any packet can be decoded after a few others, so a reader needs only so many places to seek to.
inline constexpr std::size_t kSoundPacketsAKey = 16;

// The decoder takes and gives times in microseconds. An error gives the cause alone.
absl::StatusOr<av::Ptr<AVCodecContext>> OpenSoundDecoder(const AVCodecParameters& parameters);

// A null packet drains the decoder. False if any of the sound is lost.
bool DecodePacket(AVCodecContext& decoder, const AVPacket* packet,
                  absl::FunctionRef<void(av::Ptr<AVFrame>)> on_frame);

// Converts frames like this one to interleaved floats. `signs` are PacketIndex::channel_signs, and
// apply only to a frame of as many channels. Null if the frame's format cannot be converted.
av::Ptr<SwrContext> ResamplerFor(const AVFrame& frame, SoundFormat format,
                                 std::span<const std::int64_t> signs = {});

}  // namespace viva
