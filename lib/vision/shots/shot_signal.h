#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "vision/shots/texture.h"

namespace viva {

// The 32 bytes that are cached of a frame to find shots: how it differs from the frame before, and
// enough of its look to compare it with frames further off.
struct ShotSignal {
  static constexpr std::string_view kVersion = "1";
  static constexpr int kColumns = 8;
  static constexpr int kLines = 6;
  static constexpr int kCells = kColumns * kLines;
  static constexpr std::uint8_t kNoFrameBefore = 255;

  using Words = std::array<std::int64_t, 4>;

  // `before` is null if that frame cannot be decoded.
  static ShotSignal Of(const Miniature& picture, const Texture& texture, const Texture* before);

  Words Pack() const { return std::bit_cast<Words>(*this); }
  // None unless they are as many as Pack gives.
  static std::optional<ShotSignal> Unpack(std::span<const std::int64_t> words);

  // The brightness of each cell of the picture, from 0 to 255.
  std::array<float, kCells> Levels() const;

  // Texture::energy, as it is rounded to fit a byte.
  float Energy() const;

  std::uint16_t detail = 0;  // As in Texture.
  std::uint8_t change = 0;   // See UnexplainedChange, or kNoFrameBefore.
  std::uint8_t log_energy = 0;
  std::int8_t blue = 0;  // As in Miniature, but halved.
  std::int8_t red = 0;
  std::uint8_t darkest = 0;
  std::uint8_t brightest = 0;
  std::array<std::uint8_t, kCells / 2> steps{};  // Four bits a cell, from darkest to brightest.
};

}  // namespace viva
