#include "vision/painting.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <ranges>

#include "absl/strings/str_format.h"
#include "core/frame.h"
#include "core/names.h"
#include "vision/opencv.h"

namespace viva {
namespace {

// A Gaussian blur can be partly undone. So few averages cannot.
constexpr int kPatchesASide = 4;
constexpr double kBlurMargin = 0.1;  // Detectors cut off hair and chins.
constexpr std::size_t kLongestLabel = 40;

// Rounded outwards.
cv::Rect AreaOf(const Box& box, const cv::Mat& image, double margin) {
  const double wider = margin * (box.x2 - box.x1);
  const double taller = margin * (box.y2 - box.y1);
  const auto place = [](double fraction, int side) {
    return side * std::clamp(std::isnan(fraction) ? 0 : fraction, 0.0, 1.0);
  };
  return {cv::Point(cvFloor(place(box.x1 - wider, image.cols)),
                    cvFloor(place(box.y1 - taller, image.rows))),
          cv::Point(cvCeil(place(box.x2 + wider, image.cols)),
                    cvCeil(place(box.y2 + taller, image.rows)))};
}

// All are light, so that black text shows on them.
cv::Scalar ColourOf(std::string_view label) {
  constexpr std::array<std::array<double, 3>, 7> kPalette = {{{255, 214, 10},
                                                              {64, 224, 208},
                                                              {255, 128, 191},
                                                              {128, 237, 92},
                                                              {255, 159, 64},
                                                              {125, 190, 255},
                                                              {204, 163, 255}}};
  const auto [red, green, blue] =
      kPalette[std::accumulate(label.begin(), label.end(), std::size_t{0}) % kPalette.size()];
  return {red, green, blue};
}

void DrawLabel(cv::Mat& canvas, const Detection& found, double scale) {
  std::string text = ToUtf8(std::string_view(found.label).substr(0, kLongestLabel));
  if (text.empty()) return;
  if (found.score < 1) absl::StrAppendFormat(&text, " %.2f", found.score);
  int below = 0;
  const cv::Size size = cv::getTextSize(text, cv::FONT_HERSHEY_SIMPLEX, scale, 1, &below);
  const cv::Rect box = AreaOf(found.box, canvas, 0);
  const cv::Rect tag(std::max(0, std::min(box.x, canvas.cols - size.width - 4)),
                     std::max(0, box.y - size.height - below), size.width + 4, size.height + below);
  cv::rectangle(canvas, tag, ColourOf(found.label), cv::FILLED);
  cv::putText(canvas, text, {tag.x + 2, tag.y + size.height}, cv::FONT_HERSHEY_SIMPLEX, scale, {},
              1, cv::LINE_AA);
}

}  // namespace

absl::Status Blur(const Image& image, std::span<const Detection> found) {
  return WithOpenCv([&] {
    const cv::Mat canvas = MatOf(image);
    for (const Detection& one : found) {
      cv::Mat region = canvas(AreaOf(one.box, canvas, kBlurMargin));
      if (region.empty()) continue;
      cv::Mat patches;
      cv::resize(region, patches, {kPatchesASide, kPatchesASide}, 0, 0, cv::INTER_AREA);
      cv::resize(patches, region, region.size(), 0, 0, cv::INTER_LINEAR);
    }
    return absl::OkStatus();
  });
}

absl::Status Outline(const Image& image, std::span<const Detection> found) {
  return WithOpenCv([&] {
    cv::Mat canvas = MatOf(image);
    const int side = std::max(image.width, image.height);
    for (const Detection& one : found) {
      cv::rectangle(canvas, AreaOf(one.box, canvas, 0), ColourOf(one.label),
                    std::max(1, side / 400));
    }
    // The best come first, and belong on top.
    for (const Detection& one : std::views::reverse(found))
      DrawLabel(canvas, one, std::max(0.36, side / 1800.0));
    return absl::OkStatus();
  });
}

Size SizeWithin(Size size, Size bounds) {
  const double factor = std::min(static_cast<double>(bounds.width) / size.width,
                                 static_cast<double>(bounds.height) / size.height);
  return {std::max(1, cvRound(factor * size.width)), std::max(1, cvRound(factor * size.height))};
}

absl::StatusOr<Image> Scale(const Image& image, Size size) {
  if (size == Size{image.width, image.height}) return image;
  return WithOpenCv([&]() -> absl::StatusOr<Image> {
    Image scaled = BlankImage(size);
    cv::resize(MatOf(image), MatOf(scaled), {size.width, size.height}, 0, 0,
               size.width < image.width ? cv::INTER_AREA : cv::INTER_CUBIC);
    return scaled;
  });
}

absl::StatusOr<Image> CentreOnBlack(const Image& image, Size canvas) {
  if (canvas == Size{image.width, image.height}) return image;
  return WithOpenCv([&]() -> absl::StatusOr<Image> {
    Image framed = BlankImage(canvas);
    cv::Mat all = MatOf(framed);
    all.setTo(0);
    MatOf(image).copyTo(
        all(cv::Rect((canvas.width - image.width) / 2, (canvas.height - image.height) / 2,
                     image.width, image.height)));
    return framed;
  });
}

}  // namespace viva
