#include "vision/plates/panel.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace viva {
namespace {

// Lengths here are in the pixels of a patch whose characters are this high.
constexpr int kPanelUnit = 24;
// How far an edge may lie from the characters. American plates have a line of small text above and
// below them, and a short number leaves the ends of a long plate empty.
constexpr int kReachAbove = 32;
constexpr int kReachBeside = 54;
constexpr int kEdgeBlur = 4;  // An edge may be spread over so many pixels.
// The edges of a roomy panel are up to twice as far.
constexpr int kPanelMargin = 2 * kReachBeside + 2 * kEdgeBlur + 2;

// The distance of the nearest straight edge, which may slant a little. The rows of `strip` lead
// away from the lettering, whose last is row kEdgeBlur.
std::optional<int> DistanceOfEdge(const cv::Mat_<cv::Vec3f>& strip, const PlateLettering& lettering,
                                  int reach) {
  constexpr double kLeastCovered = 0.9;
  constexpr int kMostSlant = 4;
  const double least = std::max(8.0, 0.15 * cv::norm(lettering.ground - lettering.ink));
  cv::Mat_<std::uint8_t> is_edge(reach + kMostSlant, strip.cols);
  for (int y = 0; y < is_edge.rows; ++y) {
    for (int x = 0; x < is_edge.cols; ++x) {
      const auto differs = [&](const cv::Vec3f& other) {
        return cv::norm(strip(y + kEdgeBlur, x) - other) > least;
      };
      // Shading leaves the ground's colour too, but slowly.
      is_edge(y, x) = differs(lettering.ground) &&
                      (differs(strip(y, x)) || differs(strip(y + 2 * kEdgeBlur, x)));
    }
  }
  for (int distance = 2; distance < reach; ++distance) {
    for (int slant = -kMostSlant; slant <= kMostSlant; slant += 2) {
      int covered = 0;
      for (int x = 0; x < is_edge.cols; ++x) {
        const int y =
            distance + static_cast<int>(std::lround(slant * (2.0 * x / is_edge.cols - 1)));
        covered += is_edge(std::max(1, y), x);
      }
      if (covered >= kLeastCovered * is_edge.cols) return distance;
    }
  }
  return std::nullopt;
}

// The distance of the far side of a narrow blue band. `strip` is as for DistanceOfEdge, and
// `above` is the colour just beyond the top edge.
std::optional<int> DistanceOfBand(const cv::Mat& strip, const cv::Vec3f& above,
                                  const PlateLettering& lettering) {
  const auto blueness = [](const cv::Vec3f& rgb) {
    return (rgb[2] - rgb[0]) / (rgb[2] + rgb[0] + 20);
  };
  // Light tints the band as it does a white ground, but beside a yellow one even grey is bluer.
  const float least = std::max(-0.13F, blueness(lettering.ground)) + 0.14F;
  cv::Mat_<cv::Vec3f> colors;  // Of the upper half, since the country's letters are in the lower.
  cv::reduce(strip.colRange(2, 14), colors, 1, cv::REDUCE_AVG);
  const auto is_blue = [&](int y) { return blueness(colors(y + kEdgeBlur)) > least; };
  const double step = 0.12 * cv::norm(lettering.ground - lettering.ink);
  for (int from = 0; from < kReachBeside - kPanelUnit / 4; ++from) {
    int y = from;
    while (y < from + kPanelUnit / 4 && is_blue(y)) ++y;
    if (y < from + kPanelUnit / 4) continue;
    // The car beyond the band may be blue too, but of another shade.
    const cv::Vec3f& band = colors(y - 1 + kEdgeBlur);
    while (y < kReachBeside && is_blue(y) && cv::norm(colors(y + kEdgeBlur) - band) < step) ++y;
    // The blue frame of a sign, or the wall behind it, goes on above the lettering.
    const bool goes_around = cv::norm(above - band) < step && blueness(above) > least;
    return y - from < kPanelUnit && !goes_around ? std::optional(y) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

PlatePanel FindPanel(const cv::Mat& image, const PlateLettering& lettering, bool is_roomy) {
  const int room = is_roomy ? 2 : 1;
  const TurnedBox& text = lettering.box;
  const float zoom = kPanelUnit / lettering.character_height;
  const cv::Mat patch = text.Grown(kPanelMargin / zoom, kPanelMargin / zoom).Cut(image, zoom);
  const cv::Mat across = patch.rowRange(kPanelMargin, patch.rows - kPanelMargin).t();
  const cv::Mat upright = patch.colRange(kPanelMargin, patch.cols - kPanelMargin);
  const auto away = [](const cv::Mat& through, bool backwards) {
    cv::Mat turned;
    if (backwards) cv::flip(through, turned, 0);
    return (backwards ? turned : through)
        .rowRange(through.rows - kPanelMargin - kEdgeBlur - 1, through.rows);
  };
  const std::optional<int> top = DistanceOfEdge(away(upright, true), lettering, room * kReachAbove);
  const std::optional<int> bottom =
      DistanceOfEdge(away(upright, false), lettering, room * kReachAbove);
  cv::Mat_<cv::Vec3f> above;
  cv::reduce(away(upright, true).row(top.value_or(0) + 2 * kEdgeBlur - 1), above, 1,
             cv::REDUCE_AVG);
  const std::optional<int> band = DistanceOfBand(away(across, true), above(0), lettering);
  const std::optional<int> left =
      band ? band : DistanceOfEdge(away(across, true), lettering, room * kReachBeside);
  const std::optional<int> right =
      DistanceOfEdge(away(across, false), lettering, room * kReachBeside);

  const cv::Rect2f picture(0, 0, static_cast<float>(image.cols), static_cast<float>(image.rows));
  const auto is_outside = [&](int beside, int above) {
    const TurnedBox grown =
        text.Grown(static_cast<float>(beside) / zoom, static_cast<float>(above) / zoom);
    const auto lacks = [&](float x, float y) {
      return !picture.contains(grown.At(x * grown.width, y * grown.height));
    };
    return beside > 0 ? std::pair(lacks(0, 0.5F), lacks(1, 0.5F))
                      : std::pair(lacks(0.5F, 0), lacks(0.5F, 1));
  };
  // A picture that was cropped to the plate has the plate's edges for its own.
  const auto [left_ends, right_ends] = is_outside(kReachBeside, 0);
  const auto [top_ends, bottom_ends] = is_outside(0, kReachAbove);
  const bool fills_picture = left_ends && right_ends && top_ends && bottom_ends;
  const auto [left_is_cut, right_is_cut] = is_outside(2 * kPanelUnit / 3, 0);

  const auto margin = [&](std::optional<int> edge) {
    return static_cast<float>(edge.value_or(kPanelUnit / 3)) / zoom;
  };
  return {.box = text.Part({-margin(left), -margin(top), text.width + margin(left) + margin(right),
                            text.height + margin(top) + margin(bottom)}),
          .has_top_and_bottom = fills_picture || (top && bottom),
          .ends = fills_picture ? 2 : int{left.has_value()} + int{right.has_value()},
          .has_band = band.has_value(),
          .is_cut_off = !(left_ends && right_ends) && (left_is_cut || right_is_cut)};
}

}  // namespace viva
