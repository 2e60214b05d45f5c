#include "vision/color_name.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "vision/opencv.h"

namespace viva {
namespace {

constexpr int kColorGridSide = 40;

// One cell of a grid over the picture. The channels run from 0 to 1.
struct ColorSample {
  double value() const { return std::max({rgb[0], rgb[1], rgb[2]}); }
  double whiteness() const { return std::min({rgb[0], rgb[1], rgb[2]}); }
  double chroma() const { return value() - whiteness(); }
  double saturation() const { return chroma() > 0 ? chroma() / value() : 0; }

  cv::Vec3f rgb;
  double hue = 0;  // In degrees.
  double weight = 1;
};

using ColorSamples = std::vector<ColorSample>;

double WeightOf(const ColorSamples& samples) {
  double sum = 0;
  for (const ColorSample& sample : samples) sum += sample.weight;
  return sum;
}

// The same samples, with each weight multiplied by `factor(sample)`.
ColorSamples Reweighed(ColorSamples samples, const auto& factor) {
  for (ColorSample& sample : samples) sample.weight *= factor(sample);
  return samples;
}

double WeightedQuantile(const ColorSamples& samples, const auto& measure, double share) {
  std::vector<std::pair<double, double>> sorted;
  for (const ColorSample& sample : samples)
    sorted.emplace_back(std::invoke(measure, sample), sample.weight);
  std::ranges::sort(sorted);
  double left = share * WeightOf(samples);
  for (const auto& [value, weight] : sorted) {
    left -= weight;
    if (left <= 0) return value;
  }
  return sorted.back().first;
}

// Brightens a dim picture until its highlights are white. One that is mostly flat, such as a
// drawing or a patch of wall, has no highlights to tell the light by, and stays as it is.
cv::Mat InFullLight(const cv::Mat& grid) {
  constexpr double kWhite = 0.95;
  constexpr double kMostGain = 4;
  ColorSamples samples;
  for (const cv::Vec3f& rgb : cv::Mat_<cv::Vec3f>(grid)) samples.push_back({rgb});
  const double brightest = WeightedQuantile(samples, &ColorSample::value, 0.99);
  std::size_t flat = 0;
  for (std::size_t i = 1; i < samples.size(); ++i)
    flat += std::abs(samples[i].value() - samples[i - 1].value()) <= 0.01 * brightest;
  if (3 * flat > 2 * samples.size()) return grid;
  cv::Mat lit;
  cv::min(grid * std::clamp(kWhite / brightest, 1.0, kMostGain), cv::Scalar::all(1), lit);
  return lit;
}

// How common a colour is among others, where near ones count in part.
double DensityAmong(const cv::Vec3f& rgb, const std::vector<cv::Vec3f>& others) {
  constexpr float kNear = 0.07F;
  float sum = 0;
  for (const cv::Vec3f& other : others) {
    const float distance = cv::normL2Sqr<float, float>((rgb - other).val, 3) / (2 * kNear * kNear);
    if (distance < 8) sum += std::exp(-distance);
  }
  return sum / static_cast<double>(others.size()) + 1e-4;
}

// A vehicle's windows are in the top third of its box, and its wheels and shadow at the bottom.
double WeightOfPlace(double x, double y) {
  const double rising = 0.2 + 0.8 * std::clamp((y - 0.3) / 0.15, 0.0, 1.0);
  const double falling = 1 - 0.85 * std::clamp((y - 0.75) / 0.25, 0.0, 1.0);
  return rising * falling * std::exp(-3 * (x - 0.5) * (x - 0.5));
}

// The cells, weighed by how likely each is to show the thing itself. The corners of a box show the
// background, so a colour that is commoner there than in the middle counts for little.
ColorSamples SamplesOfThing(const cv::Mat& grid) {
  const auto place = [](int cell) { return (cell + 0.5) / kColorGridSide; };
  std::vector<cv::Vec3f> corners;
  std::vector<cv::Vec3f> middle;
  for (int y = 0; y < kColorGridSide; ++y) {
    for (int x = y % 2; x < kColorGridSide; x += 2) {
      const double from_middle = 2 * std::hypot(place(x) - 0.5, place(y) - 0.5);
      if (from_middle > 1.14) corners.push_back(grid.at<cv::Vec3f>(y, x));
      if (from_middle < 0.77 && y % 2 == 0) middle.push_back(grid.at<cv::Vec3f>(y, x));
    }
  }
  cv::Mat hsv;
  cv::cvtColor(grid, hsv, cv::COLOR_RGB2HSV);
  ColorSamples samples;
  for (int y = 0; y < kColorGridSide; ++y) {
    for (int x = 0; x < kColorGridSide; ++x) {
      const auto& rgb = grid.at<cv::Vec3f>(y, x);
      const double inside = DensityAmong(rgb, middle);
      const double own = inside / (inside + DensityAmong(rgb, corners));
      samples.push_back({rgb, hsv.at<cv::Vec3f>(y, x)[0],
                         WeightOfPlace(place(x), place(y)) * own * std::sqrt(own)});
    }
  }
  return samples;
}

// From 0 for a grey to 1 for a clear colour. Dust and lamps tint grey things brown, and the sky
// tints them blue, so those hues take more saturation.
double Colorfulness(const ColorSample& sample) {
  if (sample.saturation() < 0.16 || sample.chroma() < 0.07) return 0;
  const bool may_be_tint =
      (sample.hue > 10 && sample.hue < 60) || (sample.hue > 190 && sample.hue < 250);
  return std::clamp((sample.saturation() - (may_be_tint ? 0.18 : 0.08)) / 0.25, 0.0, 1.0);
}

std::string_view NameOfHue(double hue, const ColorSamples& paint) {
  const double saturation = WeightedQuantile(paint, &ColorSample::saturation, 0.5);
  const double value = WeightedQuantile(paint, &ColorSample::value, 0.75);
  if (hue >= 325 || hue < 14) {
    // Glare makes parts of red paint pink, but not all of it.
    const bool is_pale = WeightedQuantile(paint, &ColorSample::saturation, 0.9) < 0.5;
    if (value > 0.8 && (is_pale || (hue >= 325 && hue < 338))) return "pink";
    return hue < 14 && saturation < 0.4 ? "brown" : "red";
  }
  if (hue < 42) return value < 0.65 || saturation < 0.42 ? "brown" : "orange";
  if (hue < 70) return "yellow";
  if (hue < 182) return "green";
  if (hue < 258) return "blue";
  return hue > 305 && value > 0.8 ? "pink" : "purple";
}

// None unless one hue covers more of the thing than lamps and stripes do.
std::optional<std::string_view> NameOfMainHue(const ColorSamples& samples) {
  constexpr double kLeastShare = 0.2;
  constexpr double kHueReach = 25;
  const ColorSamples colorful = Reweighed(samples, Colorfulness);
  ColorSamples paint;
  double main_hue = 0;
  for (int hue = 0; hue < 360; hue += 10) {
    ColorSamples near = Reweighed(colorful, [hue](const ColorSample& sample) {
      const double apart = std::abs(sample.hue - hue);
      return std::min(apart, 360 - apart) <= kHueReach;
    });
    if (WeightOf(near) <= WeightOf(paint)) continue;
    paint = std::move(near);
    main_hue = hue;
  }
  if (WeightOf(paint) <= kLeastShare * WeightOf(samples)) return std::nullopt;
  const auto offset = [&](const ColorSample& one) {
    return std::remainder(one.hue - main_hue, 360);
  };
  return NameOfHue(std::fmod(360 + main_hue + WeightedQuantile(paint, offset, 0.5), 360), paint);
}

// Glass, tyres and shade are darker than paint, so the lighter parts decide.
std::string_view NameOfGrey(const ColorSamples& samples) {
  const ColorSamples grey =
      Reweighed(samples, [](const ColorSample& one) { return one.chroma() < 0.2 ? 1 : 1e-6; });
  const auto whiteness = [&](double share) {
    return WeightedQuantile(grey, &ColorSample::whiteness, share);
  };
  // White paint is evenly bright. Silver mirrors its surroundings, so it has shades and tints.
  const double near_peak = 0.88 * whiteness(0.9);
  const double evenness =
      WeightOf(
          Reweighed(grey, [&](const ColorSample& one) { return one.whiteness() > near_peak; })) /
      WeightOf(grey);
  const ColorSamples light =
      Reweighed(grey, [](const ColorSample& one) { return one.whiteness() > 0.45; });
  const bool is_tinted =
      WeightOf(Reweighed(light, std::mem_fn(&ColorSample::chroma))) > 0.058 * WeightOf(light);
  if (whiteness(0.75) > 0.77 && evenness > (is_tinted ? 0.6 : 0.3)) return "white";
  // Dark paint and glass mirror the sky too, but only in places.
  const bool is_light = whiteness(0.75) > 0.72 ? whiteness(0.5) > 0.4 : whiteness(0.3) > 0.38;
  if (whiteness(0.75) > 0.55 && is_light) return "silver";
  return whiteness(0.5) < 0.25 ? "black" : "gray";
}

}  // namespace

absl::StatusOr<std::string_view> ColorNameOf(const Frame& picture) {
  ASSIGN_OR_RETURN(const Image image, picture.ToImage());
  return WithOpenCv([&]() -> absl::StatusOr<std::string_view> {
    cv::Mat grid;
    cv::resize(MatOf(image), grid, {kColorGridSide, kColorGridSide}, 0, 0, cv::INTER_AREA);
    grid.convertTo(grid, CV_32F, 1.0 / 255);
    const ColorSamples samples = SamplesOfThing(InFullLight(grid));
    const std::optional<std::string_view> hue = NameOfMainHue(samples);
    return hue ? *hue : NameOfGrey(samples);
  });
}

}  // namespace viva
