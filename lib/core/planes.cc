#include "core/planes.h"

namespace viva {

ColourMatrix YuvEncoding::ToRgb() const {
  const double unit = 1 << (depth - 8 + shift);
  const double highest = ((1 << depth) - 1) << shift;
  const double y_scale = 1 / (full_range ? highest : 219 * unit);
  const double c_scale = 1 / (full_range ? highest : 224 * unit);
  const auto row = [&](double u, double v) {
    const double offset = (full_range ? 0 : -16 * unit * y_scale) - 128 * unit * c_scale * (u + v);
    return std::array{static_cast<float>(y_scale), static_cast<float>(u * c_scale),
                      static_cast<float>(v * c_scale), static_cast<float>(offset)};
  };
  const double red = 2 * (1 - red_share);
  const double blue = 2 * (1 - blue_share);
  const double green_share = 1 - red_share - blue_share;
  return {row(0, red), row(-blue * blue_share / green_share, -red * red_share / green_share),
          row(blue, 0)};
}

}  // namespace viva
