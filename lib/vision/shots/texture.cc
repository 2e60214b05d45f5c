#include "vision/shots/texture.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/vectorized.h"

namespace viva {
namespace {

constexpr int kGridWidth = Miniature::kWidth;
constexpr int kGridHeight = Miniature::kHeight;
using WideGrid = std::array<std::int32_t, std::size_t{kGridWidth} * kGridHeight>;

// A texture's cell has this size where its edge is as strong as those around it.
constexpr int kTextureUnit = 16;
constexpr int kStrongestTexture = 3 * kTextureUnit;

constexpr int kBlockWidth = 8;
constexpr int kBlockHeight = 9;
constexpr int kBlocksAcross = kGridWidth / kBlockWidth;
using BlockSums = std::array<std::int32_t, std::size_t{kBlocksAcross} * kGridHeight / kBlockHeight>;

struct CellShift {
  int x = 0;
  int y = 0;
};

// The sum of the square of cells around each. The cells at the edges are repeated outwards.
template <int kRadius>
WideGrid BoxSums(const WideGrid& grid) {
  WideGrid sums{};
  for (int y = 0; y < kGridHeight; ++y) {
    std::array<std::int32_t, kGridWidth + 2 * kRadius> line{};
    for (int dy = -kRadius; dy <= kRadius; ++dy) {
      const int first = std::clamp(y + dy, 0, kGridHeight - 1) * kGridWidth;
      for (int x = 0; x < kGridWidth; ++x) line[x + kRadius] += grid[first + x];
    }
    std::fill_n(line.begin(), kRadius, line[kRadius]);
    std::fill_n(line.rbegin(), kRadius, line[kRadius + kGridWidth - 1]);
    for (int dx = 0; dx <= 2 * kRadius; ++dx) {
      for (int x = 0; x < kGridWidth; ++x) sums[y * kGridWidth + x] += line[x + dx];
    }
  }
  return sums;
}

// The lines with the most are left out, since they may be a banner's, or the edges of bars.
std::int64_t FineEnergy(const WideGrid& luma) {
  constexpr int kCounted = kGridHeight * 5 / 8;
  const WideGrid around = BoxSums<2>(luma);
  std::array<std::int32_t, kGridHeight> lines{};
  for (int y = 0; y < kGridHeight; ++y) {
    for (int i = y * kGridWidth; i < (y + 1) * kGridWidth; ++i) {
      const int edge = luma[i] - around[i] / 25;
      lines[y] += edge * edge;
    }
  }
  std::ranges::nth_element(lines, lines.begin() + kCounted);
  return std::accumulate(lines.begin(), lines.begin() + kCounted, std::int64_t{0}) / kCounted /
         kGridWidth;
}

VIVA_VECTORIZED void FillTexture(const Miniature& picture, Texture& texture) {
  WideGrid luma{};
  std::ranges::copy(picture.luma, luma.begin());
  const WideGrid near = BoxSums<1>(luma);
  const WideGrid far = BoxSums<3>(near);
  WideGrid edges{};
  WideGrid strengths{};
  for (std::size_t i = 0; i < edges.size(); ++i) {
    edges[i] = 64 / Miniature::kSteps * (49 * near[i] - far[i]) / (9 * 49);
    strengths[i] = std::abs(edges[i]);
  }
  texture.energy = FineEnergy(luma);
  const WideGrid around = BoxSums<5>(strengths);
  constexpr int kAround = 11 * 11;
  std::array<std::int32_t, std::tuple_size_v<WideGrid> / 7> some{};
  for (std::size_t i = 0; i < some.size(); ++i) some[i] = strengths[7 * i];
  std::ranges::nth_element(some, some.begin() + some.size() / 2);
  texture.detail = some[some.size() / 2];

  // Edges that are weaker than most of the picture's, or than a third of a level, may be noise.
  const int noise = kAround * (20 + texture.detail * 5 / 4);
  for (int y = 0; y < kGridHeight; ++y) {
    for (int x = 0; x < kGridWidth; ++x) {
      const int i = y * kGridWidth + x;
      const auto ratio = static_cast<int>(static_cast<float>(kAround * kTextureUnit * edges[i]) /
                                          static_cast<float>(around[i] + noise));
      texture.cells[Texture::PlaceOf(x, y)] =
          static_cast<std::int16_t>(std::clamp(ratio, -kStrongestTexture, kStrongestTexture));
    }
  }
}

// For each block of `now`, the sum of its products with the cells of `before`, shifted.
BlockSums BlockProducts(const Texture& before, const Texture& now, CellShift shift) {
  BlockSums sums{};
  for (int top = 0; top < kGridHeight; top += kBlockHeight) {
    std::array<std::int16_t, kGridWidth> columns{};
    for (int y = top; y < top + kBlockHeight; ++y) {
      const std::int16_t* own = &now.cells[Texture::PlaceOf(0, y)];
      const std::int16_t* other = &before.cells[Texture::PlaceOf(shift.x, y + shift.y)];
      for (int x = 0; x < kGridWidth; ++x)
        columns[x] = static_cast<std::int16_t>(columns[x] + own[x] * other[x]);
    }
    for (int block = 0; block < kBlocksAcross; ++block) {
      std::int32_t sum = 0;
      for (int x = 0; x < kBlockWidth; ++x) sum += columns[block * kBlockWidth + x];
      sums[top / kBlockHeight * kBlocksAcross + block] = sum;
    }
  }
  return sums;
}

// The shift by which the camera may have moved. No shift at all is tried in any case.
CellShift CameraShift(const Texture& before, const Texture& now) {
  constexpr CellShift kFurthest{16, 10};
  CellShift best;
  std::int32_t most = 0;
  for (int dy = -kFurthest.y; dy <= kFurthest.y; ++dy) {
    for (int dx = dy % 2 - kFurthest.x; dx <= kFurthest.x; dx += 2) {
      std::int32_t sum = 0;
      for (int y = 1; y < kGridHeight; y += 3) {
        const std::int16_t* own = &now.cells[Texture::PlaceOf(0, y)];
        const std::int16_t* other = &before.cells[Texture::PlaceOf(dx, y + dy)];
        for (int x = 0; x < kGridWidth; ++x) sum += own[x] * other[x];
      }
      if (sum <= most) continue;
      most = sum;
      best = {dx, dy};
    }
  }
  return best;
}

VIVA_VECTORIZED int ChangeOfTexture(const Texture& before, const Texture& now) {
  constexpr CellShift kOfBlocks{3, 2};
  const BlockSums energy_before = BlockProducts(before, before, {});
  const BlockSums energy_now = BlockProducts(now, now, {});
  const auto total = [](const BlockSums& sums) { return std::reduce(sums.begin(), sums.end()); };
  BlockSums best = BlockProducts(before, now, {});
  const auto search = [&](CellShift centre) {
    for (int dy = -kOfBlocks.y; dy <= kOfBlocks.y; ++dy) {
      for (int dx = -kOfBlocks.x; dx <= kOfBlocks.x; ++dx) {
        const BlockSums sums = BlockProducts(before, now, {centre.x + dx, centre.y + dy});
        for (std::size_t i = 0; i < best.size(); ++i) best[i] = std::max(best[i], sums[i]);
      }
    }
  };
  // Most frames are nearly the one before, and need no search.
  const auto agrees = [&] {
    return 2 * total(best) >= (total(energy_before) + total(energy_now)) / 100 * 94;
  };
  if (!agrees()) search({});
  if (!agrees()) search(CameraShift(before, now));

  struct Block {
    std::int64_t energy;
    std::int64_t unexplained;
  };
  std::array<Block, std::tuple_size_v<BlockSums>> blocks{};
  std::int64_t left = 0;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const int energy = energy_before[i] + energy_now[i] + 1;
    blocks[i] = {energy, std::clamp(energy - 2 * best[i], 0, energy)};
    left += energy * 7 / 10;
  }
  std::ranges::sort(blocks, [](const Block& a, const Block& b) {
    return a.unexplained * b.energy > b.unexplained * a.energy;
  });
  // This much energy that agrees keeps the noise of two blank pictures from counting.
  constexpr std::int64_t kCalm = std::int64_t{kTextureUnit} * kTextureUnit * 30;
  const std::int64_t counted = left + kCalm;
  std::int64_t unexplained = 0;
  for (const Block& block : blocks) {
    const std::int64_t taken = std::min(left, block.energy);
    unexplained += block.unexplained * taken / block.energy;
    left -= taken;
  }
  return static_cast<int>(255 * unexplained / counted);
}

}  // namespace

Texture Texture::Of(const Miniature& picture) {
  Texture texture;
  FillTexture(picture, texture);
  return texture;
}

int UnexplainedChange(const Texture& before, const Texture& now) {
  return ChangeOfTexture(before, now);
}

}  // namespace viva
