#pragma once

#include <array>
#include <cstdint>

#include "vision/shots/miniature.h"

namespace viva {

// The edges of a miniature, each divided by the strength of those around it. So it stays much the
// same when the light changes, and a dark picture has as much of it as a bright one.
struct Texture {
  static constexpr int kBorder = 20;  // Blank cells all around, into which a block may be moved.
  static constexpr int kStride = Miniature::kWidth + 2 * kBorder;

  static Texture Of(const Miniature& picture);

  const std::uint8_t* At(int x, int y) const {
    return cells.data() + (y + kBorder) * kStride + x + kBorder;
  }

  std::array<std::uint8_t, std::size_t{kStride} * (Miniature::kHeight + 2 * kBorder)> cells{};
  int detail = 0;  // The median strength of the edges before that division, in steps of luma.
};

// The share of the two pictures' texture, from 0 to 255, that no motion of their parts explains.
int UnexplainedChange(const Texture& before, const Texture& now);

}  // namespace viva
