#include "vision/shots/miniature.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/vectorized.h"

namespace viva {
namespace {

constexpr std::size_t kMiniatureCells = std::tuple_size_v<Miniature::Grid>;
constexpr std::int64_t kWhite = std::int64_t{255} * Miniature::kSteps;
constexpr std::int64_t kWeightUnit = 1 << 20;

using CellMeans = std::array<std::int32_t, kMiniatureCells>;  // In 1 / kSteps of a sample.

// The samples of one of `cells` equal parts. In a tiny picture, neighbours share a sample.
std::pair<int, int> SamplesOfCell(int cell, int cells, int samples) {
  const int begin = cell * samples / cells;
  return {begin, std::max(begin + 1, (cell + 1) * samples / cells)};
}

// It reads no more than `most_lines` lines for each line of cells.
template <typename Sample>
CellMeans MeansOfPlane(const Planes::Plane& plane, int most_lines) {
  std::array<std::pair<int, int>, Miniature::kWidth> columns{};
  for (int x = 0; x < Miniature::kWidth; ++x)
    columns[x] = SamplesOfCell(x, Miniature::kWidth, plane.width);
  CellMeans means{};
  std::vector<std::uint32_t> sums(std::size_t{1} * (plane.width - 1) * plane.interleave + 1);
  for (int y = 0; y < Miniature::kHeight; ++y) {
    const auto [top, bottom] = SamplesOfCell(y, Miniature::kHeight, plane.height);
    const int lines = std::min(bottom - top, most_lines);
    std::ranges::fill(sums, 0);
    for (int i = 0; i < lines; ++i) {
      const int line = top + (2 * i + 1) * (bottom - top) / (2 * lines);
      const auto* samples = reinterpret_cast<const Sample*>(plane.data + line * plane.stride);
      std::transform(sums.begin(), sums.end(), samples, sums.begin(), std::plus());
    }
    for (int x = 0; x < Miniature::kWidth; ++x) {
      const auto [left, right] = columns[x];
      std::uint64_t sum = 0;
      for (int i = left; i < right; ++i) sum += sums[std::size_t{1} * i * plane.interleave];
      means[y * Miniature::kWidth + x] = static_cast<std::int32_t>(
          static_cast<double>(sum * Miniature::kSteps) / (lines * (right - left)));
    }
  }
  return means;
}

VIVA_VECTORIZED CellMeans MeansOfPlane(const Planes& planes, std::size_t index, int most_lines) {
  return planes.sample_bytes == 1 ? MeansOfPlane<std::uint8_t>(planes.planes[index], most_lines)
                                  : MeansOfPlane<std::uint16_t>(planes.planes[index], most_lines);
}

// What each plane's mean, and then 1, adds to a mix of red, green and blue, in kWeightUnit.
std::array<std::int64_t, 4> WeightsOfMix(const ColourMatrix& to_rgb, std::array<int, 3> per_mille) {
  std::array<std::int64_t, 4> weights{};
  for (std::size_t k = 0; k < weights.size(); ++k) {
    const double unit = k < 3 ? 255 * kWeightUnit : kWhite * kWeightUnit;
    for (std::size_t c = 0; c < 3; ++c)
      weights[k] += per_mille[c] * std::llround(to_rgb[c][k] * unit);
    weights[k] /= 1000;
  }
  return weights;
}

}  // namespace

Miniature Miniature::Of(const Planes& planes) {
  constexpr int kLumaLines = 12;
  const auto to_luma = WeightsOfMix(planes.to_rgb, {299, 587, 114});
  // In YUV the other planes add little to luma, and give only the mean colour.
  const int other_lines = std::abs(to_luma[1]) * 4 < to_luma[0] ? 1 : kLumaLines;
  const std::array means = {MeansOfPlane(planes, 0, kLumaLines),
                            MeansOfPlane(planes, 1, other_lines),
                            MeansOfPlane(planes, 2, other_lines)};
  const auto mix = [](const auto& weights, std::int64_t a, std::int64_t b, std::int64_t c) {
    return (weights[0] * a + weights[1] * b + weights[2] * c + weights[3]) / kWeightUnit;
  };
  Miniature small;
  std::array<std::int64_t, 3> sums{};
  for (std::size_t i = 0; i < kMiniatureCells; ++i) {
    small.luma[i] = static_cast<std::int16_t>(
        std::clamp<std::int64_t>(mix(to_luma, means[0][i], means[1][i], means[2][i]), 0, kWhite));
    for (std::size_t k = 0; k < 3; ++k) sums[k] += means[k][i];
  }
  for (std::int64_t& sum : sums) sum /= std::ssize(small.luma);
  const auto mean_of = [&](std::array<int, 3> per_mille) {
    return static_cast<int>(mix(WeightsOfMix(planes.to_rgb, per_mille), sums[0], sums[1], sums[2]) /
                            kSteps);
  };
  small.blue = mean_of({-299, -587, 886});
  small.red = mean_of({701, -587, -114});
  return small;
}

}  // namespace viva
