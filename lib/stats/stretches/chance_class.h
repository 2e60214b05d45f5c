#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace viva {

// A chance of a hit, rounded so that a row holds it in a byte and tables can be made by it. The
// classes rise with the chance. There are two for each halving of its distance from 0 or from 1.
using ChanceClass = std::uint8_t;
constexpr std::size_t kChanceClasses = 64;

constexpr float kLeastChance = 0x1p-17F;
constexpr int kChanceBitsDropped = 22;

inline ChanceClass ClassOfChance(double chance) {
  const float from_end =
      std::clamp(static_cast<float>(std::min(chance, 1 - chance)), kLeastChance, 0.499F);
  const std::uint32_t steps =
      (std::bit_cast<std::uint32_t>(from_end) - std::bit_cast<std::uint32_t>(kLeastChance)) >>
      kChanceBitsDropped;
  return chance < 0.5 ? steps : kChanceClasses - 1 - steps;
}

// The chance in the middle of a class.
inline double ChanceOfClass(std::size_t number) {
  const auto steps = static_cast<std::uint32_t>(std::min(number, kChanceClasses - 1 - number));
  const double from_end = std::bit_cast<float>(std::bit_cast<std::uint32_t>(kLeastChance) +
                                               ((2 * steps + 1) << (kChanceBitsDropped - 1)));
  return number < kChanceClasses / 2 ? from_end : 1 - from_end;
}

}  // namespace viva
