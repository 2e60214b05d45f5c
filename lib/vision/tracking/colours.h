#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

// Reading what DescribeAppearance wrote.

namespace viva {

inline constexpr int kGreyColumns = 32;
inline constexpr int kGreyRows = 18;
inline constexpr std::size_t kGreyCells = std::size_t{kGreyColumns} * kGreyRows;
inline constexpr std::size_t kColourStripes = 8;

// The frame's brightness, row by row, from 0 to 255.
using GreyCells = std::array<float, kGreyCells>;
// For each stripe of a box from the top: the logarithms of its brightness, and of its red and its
// blue over its green. A change of light so adds the same to every stripe.
using StripeColours = std::array<float, 3 * kColourStripes>;

std::optional<GreyCells> GreyCellsIn(std::string_view appearance);
std::optional<StripeColours> ColoursIn(std::string_view appearance, std::size_t detection);

// About 1 between two sightings of one thing.
double ColourDistance(const StripeColours& a, const StripeColours& b);

}  // namespace viva
