#include "vision/drawing/overlay.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "vision/drawing/lettering.h"

namespace viva {
namespace {

// Points have this many bits below the pixel, so that slow things do not move in jerks.
constexpr int kSubpixelBits = 4;

// All are light, so that black text shows on them, and none is that of a line or a zone.
cv::Scalar ColourOfThing(std::int64_t number) {
  constexpr std::array<std::array<double, 3>, 8> kColours = {{{255, 110, 110},
                                                              {110, 240, 90},
                                                              {255, 120, 220},
                                                              {255, 165, 50},
                                                              {190, 150, 255},
                                                              {60, 240, 190},
                                                              {140, 175, 255},
                                                              {200, 240, 60}}};
  const auto [red, green, blue] = kColours[static_cast<std::uint64_t>(number) % kColours.size()];
  return {red, green, blue};
}

cv::Point SubpixelOf(Point point, const cv::Mat& canvas) {
  const auto place = [](double fraction, int side) {
    return cvRound(std::clamp(std::isnan(fraction) ? 0 : fraction, -1.0, 2.0) * side *
                   (1 << kSubpixelBits));
  };
  return {place(point.x, canvas.cols), place(point.y, canvas.rows)};
}

std::vector<cv::Point> SubpixelsOf(std::span<const Point> points, const cv::Mat& canvas) {
  std::vector<cv::Point> places;
  for (const Point& point : points) places.push_back(SubpixelOf(point, canvas));
  return places;
}

cv::Point WholePixelOf(Point point, const cv::Mat& canvas) {
  return SubpixelOf(point, canvas) / (1 << kSubpixelBits);
}

int StrokeFor(const cv::Mat& canvas) { return 1 + std::max(canvas.cols, canvas.rows) / 480; }

// In the colours of `preview`.
void DrawBoundary(cv::Mat& canvas, const Overlay::Boundary& boundary) {
  constexpr double kTint = 0.15;
  const std::vector<cv::Point> corners = SubpixelsOf(boundary.shape, canvas);
  if (corners.empty()) return;
  const bool is_zone = corners.size() > 2;
  const cv::Scalar colour = is_zone ? cv::Scalar(0, 200, 255) : cv::Scalar(255, 220, 0);
  if (is_zone) {
    cv::Mat filled = canvas.clone();
    cv::fillPoly(filled, std::vector<std::vector<cv::Point>>{corners}, colour, cv::LINE_8,
                 kSubpixelBits);
    cv::addWeighted(filled, kTint, canvas, 1 - kTint, 0, canvas);
  }
  cv::polylines(canvas, corners, is_zone, colour, StrokeFor(canvas) + 1, cv::LINE_AA,
                kSubpixelBits);
  if (!boundary.name.empty()) {
    const Point middle = {(boundary.shape[0].x + boundary.shape[1].x) / 2,
                          (boundary.shape[0].y + boundary.shape[1].y) / 2};
    LetteringFor(canvas).WriteTag(canvas, boundary.name, WholePixelOf(middle, canvas), colour);
  }
}

void DrawBoxAndTrail(cv::Mat& canvas, const Overlay::Thing& thing) {
  const cv::Scalar colour = ColourOfThing(thing.number);
  const int stroke = StrokeFor(canvas);
  if (!thing.trail.empty()) {
    cv::polylines(canvas, SubpixelsOf(thing.trail, canvas), false, colour, std::max(2, stroke),
                  cv::LINE_AA, kSubpixelBits);
    cv::circle(canvas, SubpixelOf(thing.trail.back(), canvas), (stroke + 2) << kSubpixelBits,
               colour, cv::FILLED, cv::LINE_AA, kSubpixelBits);
  }
  cv::rectangle(canvas, SubpixelOf({thing.box.x1, thing.box.y1}, canvas),
                SubpixelOf({thing.box.x2, thing.box.y2}, canvas), colour, stroke, cv::LINE_AA,
                kSubpixelBits);
}

// Returns the area that they take.
cv::Rect DrawCounts(cv::Mat& canvas, std::span<const Overlay::Count> counts) {
  if (counts.empty()) return {};
  const Lettering lettering(std::max(10, std::max(canvas.cols, canvas.rows) / 48));
  int names = 0;
  int values = 0;
  for (const auto& [name, value] : counts) {
    names = std::max(names, lettering.WidthOf(name));
    values = std::max(values, lettering.WidthOf(value));
  }
  const int margin = lettering.margin();
  const int height = static_cast<int>(counts.size()) * lettering.line_height();
  const cv::Rect area(0, 0, names + values + 7 * margin, height + 2 * margin);
  DarkenForText(canvas, area);
  int top = margin;
  for (const auto& [name, value] : counts) {
    lettering.Write(canvas, name, {2 * margin, top}, cv::Scalar::all(215));
    lettering.Write(canvas, value, {names + 5 * margin, top}, cv::Scalar::all(255));
    top += lettering.line_height();
  }
  return area;
}

// The tag stands on the box, or else below the counts, which it would hide.
void DrawNumber(cv::Mat& canvas, const Overlay::Thing& thing, const cv::Rect& counts) {
  const Lettering lettering = LetteringFor(canvas);
  cv::Point corner = WholePixelOf({thing.box.x1, thing.box.y1}, canvas);
  if (corner.x < counts.width)
    corner.y = std::max(corner.y, counts.height + lettering.line_height());
  lettering.WriteTag(canvas,
                     absl::StrCat("#", thing.number, thing.label.empty() ? "" : " ", thing.label),
                     corner, ColourOfThing(thing.number));
}

}  // namespace

absl::Status DrawOverlay(const Image& image, const Overlay& overlay) {
  return WithOpenCv([&] {
    cv::Mat canvas = MatOf(image);
    for (const Overlay::Boundary& boundary : overlay.boundaries) DrawBoundary(canvas, boundary);
    for (const Overlay::Thing& thing : overlay.things) DrawBoxAndTrail(canvas, thing);
    const cv::Rect counts = DrawCounts(canvas, overlay.counts);
    for (const Overlay::Thing& thing : overlay.things) DrawNumber(canvas, thing, counts);
    return absl::OkStatus();
  });
}

}  // namespace viva
