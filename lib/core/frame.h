#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "viva/value.h"

namespace viva {

// How a stored picture is made upright: transpose first, then mirror.
struct Orientation {
  bool transpose = false;
  bool mirror_x = false;
  bool mirror_y = false;
};

// A picture as it is stored: three planes in host memory, and how to read their colours.
struct Planes {
  struct Plane {
    const std::uint8_t* data = nullptr;
    std::ptrdiff_t stride = 0;  // In bytes.
    int width = 0;
    int height = 0;
    // Pixels of the picture that a sample spans: 2 and 2 for the chroma of 4:2:0.
    int step_x = 1;
    int step_y = 1;
  };

  std::array<Plane, 3> planes;
  int bit_depth = 8;  // Above 8, a sample is a uint16_t.
  // Channel c of RGB, from 0 to 1, is to_rgb[c] times (sample 0, sample 1, sample 2, 1).
  std::array<std::array<float, 4>, 3> to_rgb{};
  Orientation orientation;
  std::shared_ptr<const void> owner;  // Keeps the planes alive.
};

// A decoded frame, converted to nothing yet. Immutable, and safe to share between threads.
class Frame {
 public:
  virtual ~Frame() = default;

  // The size that a player shows: upright, with square pixels.
  virtual int width() const = 0;
  virtual int height() const = 0;

  // For a model, which goes from here straight to its own size.
  virtual absl::StatusOr<Planes> ToPlanes() const = 0;
  // For a user: a fresh copy at the size shown.
  virtual absl::StatusOr<Image> ToImage() const = 0;
};

using FramePtr = std::shared_ptr<const Frame>;

}  // namespace viva
