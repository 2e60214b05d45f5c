#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace viva {

struct Size {
  int width = 0;
  int height = 0;

  friend auto operator<=>(const Size&, const Size&) = default;
};

// How a stored picture is made upright: transpose first, then mirror.
struct Orientation {
  bool transpose = false;
  bool mirror_x = false;
  bool mirror_y = false;
};

// Channel c of RGB, from 0 to 1, is row c times (sample 0, sample 1, sample 2, 1).
using ColourMatrix = std::array<std::array<float, 4>, 3>;

// How YUV samples are to be read.
struct YuvEncoding {
  double red_share = 0.299;  // The weight of red in luma.
  double blue_share = 0.114;
  bool full_range = false;
  int depth = 8;
  int shift = 0;  // Unused bits below each sample: 6 in P010.

  ColourMatrix ToRgb() const;
};

// A picture as it is stored: three planes, which may be interleaved, and how to read their colours.
struct Planes {
  struct Plane {
    const std::uint8_t* data = nullptr;
    std::ptrdiff_t stride = 0;  // In bytes.
    int width = 0;
    int height = 0;
    // Pixels of the picture that a sample spans: 2 and 2 for the chroma of 4:2:0.
    int step_x = 1;
    int step_y = 1;
    int interleave = 1;  // From 1 to 3: how many planes alternate along a row.
  };

  std::array<Plane, 3> planes;  // The last two have the same size.
  int sample_bytes = 1;         // Or 2.
  ColourMatrix to_rgb{};
  Orientation orientation;
  std::optional<int> gpu;             // Whose memory they are in, if not the host's.
  std::shared_ptr<const void> owner;  // Keeps the planes alive.
};

// A frame's pixels, and the size that a player shows them at.
struct Picture {
  Planes planes;
  Size shown;
};

}  // namespace viva
