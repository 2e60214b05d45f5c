#include "media/display/mxf_margins.h"

#include <cstdint>
#include <map>

#include "media/display/numbers.h"

namespace viva {
namespace {

// The keys of all sets of header metadata begin so, and have two more bytes. See SMPTE ST 377-1.
constexpr std::string_view kSetKey("\x06\x0e\x2b\x34\x02\x53\x01\x01\x0d\x01\x01\x01\x01\x01");
constexpr std::size_t kKeyBytes = 16;

constexpr std::uint32_t kStoredHeight = 0x3202;
constexpr std::uint32_t kStoredWidth = 0x3203;
constexpr std::uint32_t kSampledX = 0x3206;
constexpr std::uint32_t kSampledY = 0x3207;
constexpr std::uint32_t kDisplayHeight = 0x3208;
constexpr std::uint32_t kDisplayWidth = 0x3209;
constexpr std::uint32_t kDisplayX = 0x320a;
constexpr std::uint32_t kDisplayY = 0x320b;

// The 32-bit properties, by their tags, of the set whose length is at the start of `rest`. Removes
// the set from `rest`.
std::map<std::uint32_t, std::int64_t> TakeSet(std::string_view& rest) {
  std::size_t start = 1;
  std::size_t length = NumberAt(rest, 0, 1);
  if (length >= 0x80) {  // The byte then counts the bytes of the length.
    start += length - 0x80;
    length = NumberAt(rest, 1, start - 1);
  }
  std::map<std::uint32_t, std::int64_t> properties;
  if (start + length > rest.size()) return properties;
  const std::string_view set = rest.substr(start, length);
  rest.remove_prefix(start + length);
  for (std::size_t at = 0; at + 4 <= set.size(); at += 4 + NumberAt(set, at + 2, 2)) {
    if (NumberAt(set, at + 2, 2) == 4)
      properties[NumberAt(set, at, 2)] = static_cast<std::int32_t>(NumberAt(set, at + 4, 4));
  }
  return properties;
}

}  // namespace

Margins MxfMargins(std::string_view head, Size stored) {
  for (std::size_t at = head.find(kSetKey); at < head.size() && at + kKeyBytes < head.size();
       at = head.find(kSetKey)) {
    head.remove_prefix(at + kKeyBytes);
    std::map<std::uint32_t, std::int64_t> set = TakeSet(head);
    // Interlaced video may give the heights of one field.
    const int fields = 2 * set[kStoredHeight] == stored.height ? 2 : 1;
    if (set[kStoredWidth] != stored.width || fields * set[kStoredHeight] != stored.height) continue;
    const std::int64_t top = fields * (set[kSampledY] + set[kDisplayY]);
    const std::int64_t left = set[kSampledX] + set[kDisplayX];
    const std::int64_t height = fields * set[kDisplayHeight];
    const std::int64_t width = set[kDisplayWidth];
    const Margins margins{top, stored.height - top - height, left, stored.width - left - width};
    // Half of the height is a writer's confusion of fields with frames, and no crop.
    const bool is_valid = top >= 0 && margins.bottom >= 0 && left >= 0 && margins.right >= 0 &&
                          width > 0 && 2 * height > stored.height;
    return is_valid ? margins : Margins();
  }
  return {};
}

}  // namespace viva
