#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "vision/shots/miniature.h"

namespace viva {

// The edges of a miniature, each divided by the strength of those around it. So it stays much the
// same when the light changes, and a dark picture has as much of it as a bright one.
struct Texture {
  static constexpr int kBorder = 20;  // Blank cells all around, into which a block may be moved.
  static constexpr int kStride = Miniature::kWidth + 2 * kBorder;

  static Texture Of(const Miniature& picture);
  static constexpr int PlaceOf(int x, int y) { return (y + kBorder) * kStride + x + kBorder; }

  std::array<std::int16_t, std::size_t{kStride} * (Miniature::kHeight + 2 * kBorder)> cells{};
  int detail = 0;  // The median strength of the edges before that division, in 64ths of a level.
  std::int64_t energy = 0;  // The mean square of the finest edges, in steps of luma.
};

// The share of two pictures' texture, from 0 to 254, that no motion of their parts explains. The
// parts that agree best are left out, since they may be bars, a banner or a logo.
int UnexplainedChange(const Texture& before, const Texture& now);

}  // namespace viva
