#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

// Tells what stands out from a fixed camera's usual picture, from thumbnails seconds apart.

namespace viva {

// A frame, shrunk until noise is averaged away: a plane of brightness, and then two of colour at
// half its width and height. Levels run from 1 to 127, so that a thumbnail can be cached as TEXT.
struct FrameThumbnail {
  static constexpr int kWidth = 32;
  static constexpr int kHeight = 18;
  static constexpr std::size_t kPixels = std::size_t{kWidth} * kHeight;
  static constexpr std::size_t kLevels = kPixels * 3 / 2;
  static constexpr std::size_t kFeatures = kLevels / 12;

  // `rgb` has kPixels pixels, from 0 to 1.
  static FrameThumbnail Of(std::span<const float> rgb);
  // The means of its blocks, which serve as an embedding of the frame.
  std::array<float, kFeatures> Features() const;

  std::array<std::uint8_t, kLevels> levels{};
};

// How much of each thumbnail differs from the background, from 0 to 1. The background is the median
// of the thumbnails around it, so it follows the daylight, and takes in only what stays for longer
// than half of `window` thumbnails. Changes of exposure and shakes of the camera count for little.
//
// The thumbnails are in the order of time, and `starts` has the first of each video. Videos that
// show the same scene share a background. It fails only if `poll` does.
absl::StatusOr<std::vector<float>> ForegroundShares(std::span<const FrameThumbnail> thumbnails,
                                                    std::span<const std::uint32_t> starts,
                                                    std::size_t window,
                                                    absl::FunctionRef<absl::Status()> poll);

}  // namespace viva
