#include "media/tracks/same_picture.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <ranges>
#include <set>

#include "core/column.h"
#include "media/frame_reader.h"

namespace viva {
namespace {

constexpr int kCellsASide = 8;
constexpr int kCells = kCellsASide * kCellsASide;
// The mean luma of each cell of a grid over a frame.
using LumaGrid = std::array<double, kCells>;

// Two grids for each frame that can be decoded, by BT.601 and by BT.709. A proxy may keep the
// original's samples, and yet be read by the other matrix for its size.
std::vector<LumaGrid> GridsOf(FrameReader& reader, std::uint32_t first, std::uint32_t end) {
  std::vector<LumaGrid> grids;
  reader.Plan(RowRange(first, end));
  for (std::uint32_t frame = first; frame < end; ++frame) {
    const absl::StatusOr<FrameReader::Decoded> decoded = reader.Next();
    if (!decoded.ok() || !decoded->frame) break;
    const absl::StatusOr<Image> image = decoded->frame->ToImage();
    if (!image.ok()) break;
    std::array<std::array<std::int64_t, 4>, kCells> sums{};  // Red, green, blue and the count.
    const std::uint8_t* rgb = image->rgb.get();
    for (int y = 0; y < image->height; ++y) {
      const int row = y * kCellsASide / image->height * kCellsASide;
      for (int x = 0; x < image->width; ++x) {
        auto& sum = sums[row + x * kCellsASide / image->width];
        for (int channel = 0; channel < 3; ++channel) sum[channel] += *rgb++;
        ++sum[3];
      }
    }
    for (const auto weights : {std::array{299, 587, 114}, std::array{213, 715, 72}}) {
      std::ranges::transform(sums, grids.emplace_back().begin(), [&](const auto& sum) {
        const std::int64_t luma = weights[0] * sum[0] + weights[1] * sum[1] + weights[2] * sum[2];
        return static_cast<double>(luma) / 1000 /
               static_cast<double>(std::max<std::int64_t>(sum[3], 1));
      });
    }
  }
  return grids;
}

double MeanDistance(const LumaGrid& one, const LumaGrid& other) {
  double sum = 0;
  for (int cell = 0; cell < kCells; ++cell) sum += std::abs(one[cell] - other[cell]);
  return sum / kCells;
}

std::unique_ptr<FrameReader> ReaderOf(const std::shared_ptr<const ByteSource>& source,
                                      const PackedIndex& index) {
  std::optional<PacketIndex> packets = PacketIndex::Unpack(index.packets);
  if (!packets) return nullptr;
  const absl::StatusOr<OpenSegment> opened = OpenSegment::Open(source, *std::move(packets));
  return opened.ok() ? opened->NewReader().value_or(nullptr) : nullptr;
}

}  // namespace

Likeness ComparePictures(const std::shared_ptr<const ByteSource>& source, const PackedIndex& larger,
                         const PackedIndex& smaller) {
  const std::optional<Timeline> large_times = Timeline::Unpack(larger.timeline);
  const std::optional<Timeline> small_times = Timeline::Unpack(smaller.timeline);
  const std::unique_ptr<FrameReader> large = ReaderOf(source, larger);
  const std::unique_ptr<FrameReader> small = ReaderOf(source, smaller);
  if (!large_times || !small_times || !large || !small) return Likeness::kDifferent;

  bool is_certain = false;
  const std::vector<std::int64_t>& keys = large_times->keyframes;
  for (const std::int64_t key : std::set{keys.front(), keys[keys.size() / 2], keys.back()}) {
    // A keyframe is often at a cut, which the other stream may have a few frames sooner or later.
    constexpr std::int64_t kReach = 5;
    const auto count = static_cast<std::int64_t>(small_times->frames());
    const auto frames = std::views::iota(std::uint32_t{1}, static_cast<std::uint32_t>(count));
    const auto has_begun = [&](std::uint32_t frame) {
      return small_times->Time(frame) <= large_times->Time(key);
    };
    const auto shown =
        static_cast<std::int64_t>(std::ranges::partition_point(frames, has_begun) - frames.begin());
    const std::vector<LumaGrid> ones = GridsOf(*large, key, key + 1);
    const std::vector<LumaGrid> others = GridsOf(*small, std::max<std::int64_t>(shown - kReach, 0),
                                                 std::min(shown + kReach + 1, count));
    if (ones.empty() || others.empty()) return Likeness::kDifferent;

    LumaGrid flat;
    flat.fill(std::reduce(ones[0].begin(), ones[0].end()) / kCells);
    const double contrast = MeanDistance(ones[0], flat);
    double difference = std::numeric_limits<double>::infinity();
    for (const LumaGrid& one : ones) {
      for (const LumaGrid& other : others)
        difference = std::min(difference, MeanDistance(one, other));
    }
    // Scaling and coding leave a few levels of difference, and more where there is detail.
    if (difference > 2 + contrast / 5) return Likeness::kDifferent;
    is_certain |= difference < contrast / 10;
  }
  return is_certain ? Likeness::kSame : Likeness::kAlike;
}

}  // namespace viva
