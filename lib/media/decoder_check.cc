#include "media/decoder_check.h"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <vector>

#include "core/status.h"

namespace viva {
namespace {

// Enough for a keyframe, and for frames that are predicted from either side.
constexpr std::int64_t kFramesCompared = 6;

// A hash of each of the first frames' pixels. A damaged frame has none.
absl::StatusOr<std::vector<std::size_t>> HashFirstFrames(const OpenSegment& segment,
                                                         std::int64_t frames, const Gpu* gpu) {
  ASSIGN_OR_RETURN(const std::unique_ptr<FrameReader> reader, segment.NewReader(gpu));
  std::vector<std::uint32_t> numbers(std::min(frames, kFramesCompared));
  std::iota(numbers.begin(), numbers.end(), 0);
  reader->Plan(numbers);
  std::vector<std::size_t> hashes;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    ASSIGN_OR_RETURN(const FrameReader::Decoded decoded, reader->Next());
    if (decoded.damaged) continue;
    ASSIGN_OR_RETURN(const Image image, decoded.frame->ToImage());
    hashes.push_back(std::hash<std::string_view>()({reinterpret_cast<const char*>(image.rgb.get()),
                                                    std::size_t{3} * image.width * image.height}));
  }
  return hashes;
}

}  // namespace

bool DecodesLikeCpu(const OpenSegment& segment, std::int64_t frames, const Gpu& gpu) {
  const auto known = HashFirstFrames(segment, frames, nullptr);
  return known.ok() && !known->empty() && HashFirstFrames(segment, frames, &gpu) == known;
}

}  // namespace viva
