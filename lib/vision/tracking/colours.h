#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

// Reading what DescribeAppearance wrote.

namespace viva {

inline constexpr int kThumbnailWidth = 32;
inline constexpr int kThumbnailHeight = 18;
inline constexpr std::size_t kThumbnailCells = std::size_t{kThumbnailWidth} * kThumbnailHeight;
inline constexpr std::size_t kColourStripes = 8;

// The frame's brightness, row by row, from 0 to 255.
using Thumbnail = std::array<float, kThumbnailCells>;
// For each stripe of a box from the top: the logarithms of its brightness, and of its red and its
// blue over its green. A change of light so adds the same to every stripe.
using StripeColours = std::array<float, 3 * kColourStripes>;

std::optional<Thumbnail> ThumbnailIn(std::string_view appearance);
std::optional<StripeColours> ColoursIn(std::string_view appearance, std::size_t detection);

// About 1 between two sightings of one thing.
double ColourDistance(const StripeColours& a, const StripeColours& b);

}  // namespace viva
