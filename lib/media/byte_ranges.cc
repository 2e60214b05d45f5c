#include "media/byte_ranges.h"

#include <algorithm>
#include <map>

namespace viva {

std::vector<ByteRange> RangesOfHeader(const PacketIndex& index, std::int64_t size) {
  // FFmpeg looks at a quarter of a second.
  constexpr std::int64_t kPacketsProbed = 12;
  // Beyond that it is no index, but sound that goes on.
  constexpr std::int64_t kLongestIndex = 32 << 20;
  std::vector<ByteRange> ranges{{0, std::clamp<std::int64_t>(index.offsets[0], 1, kLongestIndex)}};
  index.AddRanges(0, std::min(kPacketsProbed, std::ssize(index.sizes)) - 1, ranges);
  const std::int64_t end = index.offsets.back() + index.sizes.back();
  if (index.offsets.back() >= 0 && size - end <= kLongestIndex) ranges.push_back({end, size});
  return ranges;
}

std::vector<ByteRange> RangesOfFrames(const PacketIndex& index,
                                      std::span<const std::uint32_t> packet_of,
                                      std::span<const std::uint32_t> frames) {
  std::map<std::int64_t, std::int64_t> last_from;  // By the packet that decoding starts at.
  for (const std::uint32_t frame : frames) {
    const std::int64_t packet = packet_of[frame];
    std::int64_t& last = last_from[index.keys[index.KeyFor(packet)]];
    last = std::max(last, packet);
  }
  std::vector<ByteRange> ranges;
  for (const auto& [first, last] : last_from) index.AddRanges(first, last, ranges);
  return ranges;
}

}  // namespace viva
