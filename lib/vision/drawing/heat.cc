#include "vision/drawing/heat.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/shapes.h"
#include "vision/drawing/lettering.h"
#include "vision/painting.h"

namespace viva {
namespace {

constexpr int kHeatCellsASide = 400;
constexpr double kHeatSoftening = 2;  // In cells.

cv::Mat SumsOfHeat(const std::vector<double>& differences, Size cells) {
  cv::Mat integral;
  cv::integral(cv::Mat(differences).reshape(1, cells.height + 1), integral, CV_64F);
  cv::Mat sums;
  integral(cv::Rect(1, 1, cells.width, cells.height)).convertTo(sums, CV_32F);
  cv::GaussianBlur(sums, sums, {}, kHeatSoftening);
  return cv::max(sums, 0);  // Rounding leaves specks below zero.
}

// From levels of 0 to 255.
cv::Mat ColoursOfHeat(const cv::Mat& levels) {
  constexpr double kDarkestLeftOut = 0.1;  // The palette begins near black.
  cv::Mat colours;
  levels.convertTo(colours, CV_8U, 1 - 1.5 * kDarkestLeftOut, 255 * kDarkestLeftOut);
  cv::applyColorMap(colours, colours, cv::COLORMAP_TURBO);
  cv::cvtColor(colours, colours, cv::COLOR_BGR2RGB);
  return colours;
}

std::string HeatInWords(double value) {
  return value >= 100 ? absl::StrFormat("%.0f", value) : absl::StrFormat("%.2g", value);
}

void DrawHeatScale(cv::Mat& canvas, double peak, std::string_view unit) {
  const Lettering lettering = LetteringFor(canvas);
  const int margin = 2 * lettering.margin();
  const cv::Size bar(std::max(canvas.cols / 5, lettering.WidthOf(unit)), margin);
  const cv::Size whole(bar.width + 2 * margin, bar.height + 2 * lettering.line_height() + margin);
  if (2 * whole.width > canvas.cols || 3 * whole.height > canvas.rows) return;
  const cv::Point corner(canvas.cols - whole.width, canvas.rows - whole.height);
  DarkenForText(canvas, {corner, whole});

  const cv::Scalar white = cv::Scalar::all(255);
  const cv::Point at = corner + cv::Point(margin, margin / 2 + lettering.line_height());
  lettering.Write(canvas, unit, {at.x, at.y - lettering.line_height()}, white);
  cv::Mat levels(bar, CV_8U);
  for (int x = 0; x < bar.width; ++x) levels.col(x).setTo(255.0 * x / bar.width);
  ColoursOfHeat(levels).copyTo(canvas({at, bar}));
  for (const double share : {0.0, 0.5, 1.0}) {
    const std::string text = HeatInWords(peak * share * share);
    const int x = at.x + cvRound(share * (bar.width - lettering.WidthOf(text)));
    lettering.Write(canvas, text, {x, at.y + bar.height}, white);
  }
}

}  // namespace

Heat::Heat(Size frame)
    : cells_(SizeWithin(frame, {kHeatCellsASide, kHeatCellsASide})),
      differences_(static_cast<std::size_t>(cells_.width + 1) * (cells_.height + 1)) {}

void Heat::Add(const Box& box, double weight) {
  const Box shown = Intersection(Ordered(box), Box());
  if (!std::isfinite(box.x1 + box.y1 + box.x2 + box.y2 + weight) || Area(shown) <= 0) return;
  const auto add = [&](int x, int y, double change) {
    differences_[static_cast<std::size_t>(y) * (cells_.width + 1) + x] += change;
  };
  const int left = cvFloor(shown.x1 * cells_.width);
  const int top = cvFloor(shown.y1 * cells_.height);
  const int right = cvCeil(shown.x2 * cells_.width);
  const int bottom = cvCeil(shown.y2 * cells_.height);
  add(left, top, weight);
  add(right, top, -weight);
  add(left, bottom, -weight);
  add(right, bottom, weight);
}

absl::StatusOr<double> Heat::Peak() const {
  return WithOpenCv([&]() -> absl::StatusOr<double> {
    return cv::norm(SumsOfHeat(differences_, cells_), cv::NORM_INF);
  });
}

absl::Status Heat::Draw(const Image& image, double peak, std::string_view unit) const {
  constexpr double kMostOpaque = 0.7;
  constexpr double kOpaqueFrom = 0.25;  // Of the scale.
  if (peak <= 0) return absl::OkStatus();
  return WithOpenCv([&] {
    cv::Mat canvas = MatOf(image);
    // With a linear scale, one thing that stands still would hide all that move.
    cv::Mat levels;
    cv::sqrt(SumsOfHeat(differences_, cells_) / peak, levels);
    cv::resize(levels, levels, canvas.size(), 0, 0, cv::INTER_LINEAR);
    const cv::Mat opacity = cv::min(levels * (kMostOpaque / kOpaqueFrom), kMostOpaque);
    const cv::Mat clearness = 1 - opacity;
    cv::blendLinear(ColoursOfHeat(levels * 255), canvas.clone(), opacity, clearness, canvas);
    DrawHeatScale(canvas, peak, unit);
    return absl::OkStatus();
  });
}

absl::StatusOr<bool> ShowSameView(const Image& a, const Image& b) {
  constexpr int kSide = 32;
  constexpr double kChanged = 20;  // Of 255.
  constexpr double kMostChanged = 0.25;
  return WithOpenCv([&]() -> absl::StatusOr<bool> {
    const auto reduced = [](const Image& image) {
      cv::Mat small;
      cv::resize(MatOf(image), small, {kSide, kSide}, 0, 0, cv::INTER_AREA);
      return small.reshape(1);
    };
    cv::Mat change;
    cv::absdiff(reduced(a), reduced(b), change);
    return cv::countNonZero(change > kChanged) <=
           kMostChanged * static_cast<double>(change.total());
  });
}

}  // namespace viva
