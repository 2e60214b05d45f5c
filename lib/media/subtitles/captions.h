#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/cues.h"
#include "media/display_order.h"
#include "media/frame_index.h"

// Broadcast closed captions (CEA-608), which travel in the headers of the video's own frames.

namespace viva {

// The caption data in a video packet: three bytes for each pair of characters. It decodes nothing.
std::string FindCaptionData(AVCodecID codec, const AVPacket& packet);

// Whether the packet has room for caption data, which it has even while nothing is said.
bool CarriesCaptions(AVCodecID codec, const AVPacket& packet);

// `data` is by packet.
Cues DecodeCaptions(const absl::flat_hash_map<std::size_t, std::string>& data,
                    std::span<const ShownFrame> frames, const Timeline& timeline);

}  // namespace viva
