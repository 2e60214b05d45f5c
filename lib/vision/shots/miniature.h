#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/planes.h"

namespace viva {

// A picture of any shape, averaged down to a fixed grid, which removes most of its noise. It is
// made with whole numbers alone, so every processor gives the same.
struct Miniature {
  static constexpr int kWidth = 64;
  static constexpr int kHeight = 36;
  // How many steps of `luma` make one of the 255 from black to white. Dark footage needs them.
  static constexpr int kSteps = 16;

  using Grid = std::array<std::int16_t, std::size_t{kWidth} * kHeight>;

  static Miniature Of(const Planes& planes);

  Grid luma{};
  // The mean colour: blue less luma, and red less luma, each from -255 to 255.
  int blue = 0;
  int red = 0;
};

}  // namespace viva
