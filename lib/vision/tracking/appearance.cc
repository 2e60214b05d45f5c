#include "vision/tracking/appearance.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/shapes.h"
#include "core/status.h"
#include "vision/tracking/colours.h"

namespace viva {
namespace {

// The sides of a box are mostly background.
constexpr double kStripeInset = 0.25;
// Added to each channel, so that the noise of dark pixels does not pass for colour.
constexpr double kDarkLevel = 20;
// A byte's steps in one unit of a logarithm.
constexpr float kLogSteps = 80;

// The mean of a grid of pixels within `part`, so that the cost does not grow with the frame.
std::array<double, 3> MeanRgb(const Image& image, const Box& part, int columns, int rows) {
  const auto pixel = [](double from, double to, int step, int steps, int size) {
    const double place = std::lerp(from, to, (step + 0.5) / steps) * size;
    return place > 0 ? static_cast<std::size_t>(std::min(place, size - 1.0)) : 0;
  };
  std::array<double, 3> mean{};
  for (int row = 0; row < rows; ++row) {
    const std::size_t y = pixel(part.y1, part.y2, row, rows, image.height);
    for (int column = 0; column < columns; ++column) {
      const std::size_t x = pixel(part.x1, part.x2, column, columns, image.width);
      for (std::size_t c = 0; c < 3; ++c) mean[c] += image.rgb.get()[3 * (y * image.width + x) + c];
    }
  }
  for (double& channel : mean) channel /= columns * rows;
  return mean;
}

char ClampedByte(double level) {
  return static_cast<char>(static_cast<std::uint8_t>(std::clamp(std::round(level), 0.0, 255.0)));
}

}  // namespace

std::string_view TrackerVersion() { return "1"; }

absl::StatusOr<std::string> DescribeAppearance(const Frame& frame,
                                               std::span<const Detection> found) {
  ASSIGN_OR_RETURN(const Image image, frame.ToImage());
  std::string bytes;
  for (int y = 0; y < kGreyRows; ++y) {
    for (int x = 0; x < kGreyColumns; ++x) {
      const Box cell{1.0 * x / kGreyColumns, 1.0 * y / kGreyRows, (x + 1.0) / kGreyColumns,
                     (y + 1.0) / kGreyRows};
      const auto [red, green, blue] = MeanRgb(image, cell, 6, 6);
      bytes += ClampedByte((red + green + blue) / 3);
    }
  }
  for (const Detection& one : found) {
    const Box box = Ordered(one.box);
    for (std::size_t stripe = 0; stripe < kColourStripes; ++stripe) {
      const double top = static_cast<double>(stripe) / kColourStripes;
      const Point from = PointOf(box, {kStripeInset, top});
      const Point to = PointOf(box, {1 - kStripeInset, top + 1.0 / kColourStripes});
      std::array<double, 3> rgb = MeanRgb(image, {from.x, from.y, to.x, to.y}, 10, 5);
      for (double& channel : rgb) channel = kLogSteps * std::log(1 + channel / kDarkLevel);
      bytes += ClampedByte((rgb[0] + rgb[1] + rgb[2]) / 3);
      bytes += ClampedByte(128 + rgb[0] - rgb[1]);
      bytes += ClampedByte(128 + rgb[2] - rgb[1]);
    }
  }
  return bytes;
}

std::optional<GreyCells> GreyCellsIn(std::string_view appearance) {
  if (appearance.size() < kGreyCells) return std::nullopt;
  GreyCells cells;
  for (std::size_t i = 0; i < cells.size(); ++i)
    cells[i] = static_cast<std::uint8_t>(appearance[i]);
  return cells;
}

std::optional<StripeColours> ColoursIn(std::string_view appearance, std::size_t detection) {
  StripeColours colours;
  const std::size_t first = kGreyCells + detection * colours.size();
  if (appearance.size() < first + colours.size()) return std::nullopt;
  for (std::size_t i = 0; i < colours.size(); ++i)
    colours[i] = static_cast<float>(static_cast<std::uint8_t>(appearance[first + i])) / kLogSteps;
  return colours;
}

double ColourDistance(const StripeColours& a, const StripeColours& b) {
  // The usual differences between two sightings of one thing.
  constexpr double kUsualLight = 0.12;
  constexpr double kUsualBrightness = 0.13;
  constexpr double kUsualHue = 0.03;
  double light = 0;
  for (std::size_t i = 0; i < a.size(); i += 3) light += (a[i] - b[i]) / kColourStripes;
  double brightness = 0;
  double hue = 0;
  for (std::size_t i = 0; i < a.size(); i += 3) {
    brightness += std::abs(a[i] - b[i] - light) / kColourStripes;
    hue += (std::abs(a[i + 1] - b[i + 1]) + std::abs(a[i + 2] - b[i + 2])) / (2 * kColourStripes);
  }
  return 0.15 * std::abs(light) / kUsualLight + 0.4 * brightness / kUsualBrightness +
         0.45 * hue / kUsualHue;
}

}  // namespace viva
