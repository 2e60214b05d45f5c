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
inline constexpr std::size_t kColourStripes = 4;
inline constexpr std::size_t kColourBins = 8;

// The frame's brightness, row by row, from 0 to 255.
using GreyCells = std::array<float, kGreyCells>;
// For each stripe of a box from the top, a histogram from 0 to 1: of four levels of brightness, and
// of how far red and blue lie above and below green.
using StripeColours = std::array<float, kColourBins * kColourStripes>;

std::optional<GreyCells> GreyCellsIn(std::string_view appearance);
std::optional<StripeColours> ColoursIn(std::string_view appearance, std::size_t detection);

// About 1 between two sightings of one thing.
double ColourDistance(const StripeColours& a, const StripeColours& b);

}  // namespace viva
