#include "media/parameter_sets.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"

namespace viva {
namespace {

constexpr std::string_view kStartCode("\0\0\1", 3);

// Removes the first NAL unit from `rest`. Units begin with their length, in so many bytes, or with
// none of those, with a start code.
std::string_view TakeNalUnit(std::string_view& rest, std::size_t length_bytes) {
  const auto take = [&](std::size_t size) {
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(taken.size());
    return taken;
  };
  std::size_t size = 0;
  for (const std::uint8_t byte : take(length_bytes)) size = size << 8 | byte;
  if (length_bytes == 0) size = rest.find(kStartCode);
  const std::string_view unit = take(size);
  if (length_bytes == 0) take(kStartCode.size());
  return unit.substr(0, unit.find_last_not_of('\0') + 1);
}

}  // namespace

ParameterSets::ParameterSets(const AVCodecParameters& codec)
    : codec_(codec.codec_id), extradata_(av::Bytes(codec.extradata, codec.extradata_size)) {}

bool ParameterSets::CanStartAt(const AVPacket& packet) {
  const bool is_key = (packet.flags & AV_PKT_FLAG_KEY) != 0;
  if (HasFalseKeyframes(codec_)) return is_key && !std::exchange(has_had_key_, true);
  const bool is_hevc = codec_ == AV_CODEC_ID_HEVC;
  if (!is_hevc && codec_ != AV_CODEC_ID_H264) return is_key;
  std::size_t size = 0;
  if (const auto* data = av_packet_get_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA, &size)) {
    extradata_ = av::Bytes(data, size);
    replaced_.clear();
  }
  if (!is_key) return false;

  const std::size_t length_at = is_hevc ? 21 : 4;  // In an hvcC or an avcC record.
  const bool has_lengths = extradata_.size() > length_at && extradata_[0] == 1;
  std::set<int> carried;
  for (std::string_view rest = av::Bytes(packet.data, packet.size); !rest.empty();) {
    const std::string_view unit =
        TakeNalUnit(rest, has_lengths ? (extradata_[length_at] & 3) + 1 : 0);
    if (unit.empty()) continue;
    const int type = is_hevc ? unit[0] >> 1 & 0x3f : unit[0] & 0x1f;
    if (is_hevc ? type != 33 && type != 34 : type != 7 && type != 8) continue;  // SPS and PPS.
    carried.insert(type);
    if (!absl::StrContains(extradata_, unit)) replaced_.insert(type);
  }
  return std::ranges::includes(carried, replaced_);
}

}  // namespace viva
