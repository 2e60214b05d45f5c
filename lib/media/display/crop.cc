#include "media/display/crop.h"

#include <algorithm>
#include <new>
#include <utility>

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace viva {
namespace {

constexpr std::size_t kSideDataBytes = 16;

// The start and the length of what is shown, along one axis.
std::pair<int, int> ShownSpan(int stored, std::int64_t before, std::int64_t after, int decoded) {
  constexpr int kMostPadding = 31;  // Codecs round a size up to whole blocks.
  const std::int64_t margin = before + after;
  // A container may count the padding that the decoder has cut off, which must not be cut twice.
  const std::int64_t cut = std::int64_t{stored} - decoded;
  const bool is_partly_cut = cut > 0 && cut <= std::max<std::int64_t>(margin, kMostPadding);
  const std::int64_t rest = is_partly_cut ? std::max<std::int64_t>(0, margin - cut) : margin;
  if (rest >= decoded) return {0, decoded};
  return {static_cast<int>(std::min(before, rest)), static_cast<int>(decoded - rest)};
}

}  // namespace

Margins MarginsOf(const AVCodecParameters& codec) {
  const AVPacketSideData* side = av_packet_side_data_get(
      codec.coded_side_data, codec.nb_coded_side_data, AV_PKT_DATA_FRAME_CROPPING);
  if (!side || side->size < kSideDataBytes) return {};
  const std::uint8_t* data = side->data;
  return {AV_RL32(data), AV_RL32(data + 4), AV_RL32(data + 8), AV_RL32(data + 12)};
}

void SetMargins(AVCodecParameters& codec, const Margins& margins) {
  av_packet_side_data_remove(codec.coded_side_data, &codec.nb_coded_side_data,
                             AV_PKT_DATA_FRAME_CROPPING);
  if (margins == Margins()) return;
  const AVPacketSideData* side =
      av_packet_side_data_new(&codec.coded_side_data, &codec.nb_coded_side_data,
                              AV_PKT_DATA_FRAME_CROPPING, kSideDataBytes, 0);
  if (!side) throw std::bad_alloc();
  std::uint8_t* data = side->data;
  for (const std::int64_t margin : {margins.top, margins.bottom, margins.left, margins.right}) {
    AV_WL32(data, static_cast<std::uint32_t>(margin));
    data += 4;
  }
}

Crop CropOf(Size stored, const Margins& margins, Size decoded) {
  const auto [x, width] = ShownSpan(stored.width, margins.left, margins.right, decoded.width);
  const auto [y, height] = ShownSpan(stored.height, margins.top, margins.bottom, decoded.height);
  return {x, y, {width, height}};
}

}  // namespace viva
