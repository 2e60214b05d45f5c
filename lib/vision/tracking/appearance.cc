#include "vision/tracking/appearance.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/shapes.h"
#include "core/status.h"
#include "vision/tracking/colours.h"

namespace viva {
namespace {

// A box is read at a grid of pixels, so that the cost does not grow with the frame.
constexpr int kStripeColumns = 16;
constexpr int kStripeRows = 6;
constexpr int kCellPixels = 6;  // Across and down.
// Added to each channel, so that the noise of dark pixels does not pass for colour.
constexpr float kDarkLevel = 20;
constexpr float kUsualGrey = 128;
// In the units of LogColour: the middles of the bins of brightness, and a full hue.
constexpr float kDarkestBin = 0.4F;
constexpr float kBinStep = 0.63F;
constexpr float kFullHue = 0.4F;

// The logarithms of the brightness, and of red and of blue over green.
using LogColour = std::array<float, 3>;

const std::uint8_t* PixelAt(const Image& image, Point point) {
  const auto index = [](double place, int size) {
    return place > 0 ? static_cast<std::size_t>(std::min(place * size, size - 1.0)) : 0;
  };
  return image.rgb.get() +
         3 * (index(point.y, image.height) * image.width + index(point.x, image.width));
}

char ClampedByte(double level) {
  return static_cast<char>(static_cast<std::uint8_t>(std::clamp(std::round(level), 0.0, 255.0)));
}

std::string GreyCellsOf(const Image& image) {
  std::array<int, kGreyCells> sums{};
  for (int y = 0; y < kGreyRows * kCellPixels; ++y) {
    for (int x = 0; x < kGreyColumns * kCellPixels; ++x) {
      const std::uint8_t* rgb = PixelAt(
          image, {(x + 0.5) / (kGreyColumns * kCellPixels), (y + 0.5) / (kGreyRows * kCellPixels)});
      sums[y / kCellPixels * kGreyColumns + x / kCellPixels] += rgb[0] + rgb[1] + rgb[2];
    }
  }
  std::string cells;
  for (const int sum : sums) cells += ClampedByte(sum / (3.0 * kCellPixels * kCellPixels));
  return cells;
}

// Reads colours as they would be in the usual light, so that the camera's exposure does not matter.
class ColourReader {
 public:
  ColourReader(const Image& image, std::string cells) : image_(image) {
    const auto level = [](char cell) { return static_cast<std::uint8_t>(cell); };
    std::ranges::nth_element(cells, cells.begin() + kGreyCells / 2, {}, level);
    const float median = level(cells[kGreyCells / 2]);
    const float gain = kUsualGrey / std::max(median, kUsualGrey / 3);
    for (std::size_t i = 0; i < logs_.size(); ++i)
      logs_[i] = std::log1p(static_cast<float>(i) * gain / kDarkLevel);
  }

  // A pixel counts for more near the middle of the box, and if it is unlike what lies beside it.
  std::array<float, kColourBins> Histogram(const Box& box, std::size_t stripe) const {
    std::array<float, kColourBins> bins{};
    float total = 0;
    for (int row = 0; row < kStripeRows; ++row) {
      const double y = (static_cast<double>(stripe) + (row + 0.5) / kStripeRows) / kColourStripes;
      const LogColour left = At(PointOf(box, {-0.15, y}));
      const LogColour right = At(PointOf(box, {1.15, y}));
      for (int column = 0; column < kStripeColumns; ++column) {
        const float x = (static_cast<float>(column) + 0.5F) / kStripeColumns;
        const LogColour colour = At(PointOf(box, {x, y}));
        const float unlike = std::min({1.0F, Difference(colour, left), Difference(colour, right)});
        const float central = x * (1 - x);
        const float weight = central * central * (0.03F + unlike * unlike);
        total += weight;
        const float level = std::clamp((colour[0] - kDarkestBin) / kBinStep, 0.0F, 3.0F);
        for (std::size_t bin = 0; bin < 4; ++bin) {
          bins[bin] += weight * std::max(0.0F, 1 - std::abs(level - static_cast<float>(bin)));
          const float hue = colour[1 + bin / 2] / (bin % 2 == 0 ? kFullHue : -kFullHue);
          bins[4 + bin] += weight * std::clamp(hue, 0.0F, 1.0F);
        }
      }
    }
    for (float& bin : bins) bin /= total;
    return bins;
  }

 private:
  static float Difference(const LogColour& a, const LogColour& b) {
    return std::abs(a[0] - b[0]) + 3 * (std::abs(a[1] - b[1]) + std::abs(a[2] - b[2]));
  }

  LogColour At(Point point) const {
    const std::uint8_t* rgb = PixelAt(image_, point);
    const float red = logs_[rgb[0]];
    const float green = logs_[rgb[1]];
    const float blue = logs_[rgb[2]];
    return {(red + green + blue) / 3, red - green, blue - green};
  }

  const Image& image_;
  std::array<float, 256> logs_{};
};

}  // namespace

std::string_view TrackerVersion() { return "5"; }

absl::StatusOr<std::string> DescribeAppearance(const Frame& frame,
                                               std::span<const Detection> found) {
  ASSIGN_OR_RETURN(const Image image, frame.ToImage());
  std::string bytes = GreyCellsOf(image);
  const ColourReader reader(image, bytes);
  for (const Detection& one : found) {
    for (std::size_t stripe = 0; stripe < kColourStripes; ++stripe) {
      for (const float bin : reader.Histogram(Ordered(one.box), stripe))
        bytes += ClampedByte(255 * bin);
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
    colours[i] = static_cast<float>(static_cast<std::uint8_t>(appearance[first + i])) / 255;
  return colours;
}

double ColourDistance(const StripeColours& a, const StripeColours& b) {
  // It is Hellinger's distance, with a floor so that nearly empty bins add no noise.
  constexpr float kFloor = 0.02F;
  constexpr double kUsualDistance = 0.1;
  float sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i)
    sum += a[i] + b[i] + 2 * kFloor - 2 * std::sqrt((a[i] + kFloor) * (b[i] + kFloor));
  return std::sqrt(std::max(0.0, sum / double{kColourBins * kColourStripes})) / kUsualDistance;
}

}  // namespace viva
