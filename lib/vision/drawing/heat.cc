#include "vision/drawing/heat.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/median.h"
#include "core/shapes.h"
#include "vision/drawing/lettering.h"
#include "vision/painting.h"

namespace viva {
namespace {

constexpr int kHeatCellsASide = 400;
constexpr double kHeatSoftening = 2;  // In cells.
constexpr double kLeastHeat = 1e-6;   // Of the peak. Rounding leaves specks below that.

cv::Mat SumsOfHeat(const std::vector<double>& differences, Size cells) {
  cv::Mat integral;
  cv::integral(cv::Mat(differences).reshape(1, cells.height + 1), integral, CV_64F);
  cv::Mat sums;
  integral(cv::Rect(1, 1, cells.width, cells.height)).convertTo(sums, CV_32F);
  cv::GaussianBlur(sums, sums, {}, kHeatSoftening);
  return sums;
}

// The power of a sum's share of the peak that is its place on the scale. With a linear scale, one
// thing that stands still would hide all that move.
double PowerOfScale(Heat::Range range) {
  constexpr double kPlaceOfMedian = 0.3;
  const double share = range.median / range.peak;
  return share >= kPlaceOfMedian ? 1 : std::log(kPlaceOfMedian) / std::log(share);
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
  return value >= 10 ? absl::StrFormat("%.0f", value) : absl::StrFormat("%.2g", value);
}

void DrawHeatScale(cv::Mat& canvas, Heat::Range range, std::string_view unit) {
  const Lettering lettering = LetteringFor(canvas);
  const int margin = 2 * lettering.margin();
  const cv::Size bar(std::max(canvas.cols / 5, lettering.WidthOf("0  0.00  0.00")), margin);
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
    const std::string text = HeatInWords(range.peak * std::pow(share, 1 / PowerOfScale(range)));
    const int x = at.x + cvRound(share * (bar.width - lettering.WidthOf(text)));
    lettering.Write(canvas, text, {x, at.y + bar.height}, white);
  }
}

constexpr int kSideOfViewSample = 48;

// The middle of the image, without the bars and captions that different cameras have in common.
cv::Mat SampleOfView(const Image& image) {
  constexpr int kEdge = 8;
  cv::Mat small;
  cv::resize(MatOf(image), small, {kSideOfViewSample + 2 * kEdge, kSideOfViewSample + 2 * kEdge}, 0,
             0, cv::INTER_AREA);
  return small(cv::Rect(kEdge, kEdge, kSideOfViewSample, kSideOfViewSample)).clone();
}

// Its edges, scaled to a length of 1, which a change of light leaves much as they were.
cv::Mat EdgesOfView(const cv::Mat& sample) {
  cv::Mat grey;
  cv::cvtColor(sample, grey, cv::COLOR_RGB2GRAY);
  cv::Mat edges;
  cv::Laplacian(grey, edges, CV_32F, 3);
  cv::normalize(edges, edges);
  return edges;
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

absl::StatusOr<Heat::Range> Heat::FindRange() const {
  return WithOpenCv([&]() -> absl::StatusOr<Range> {
    const cv::Mat sums = SumsOfHeat(differences_, cells_);
    const double peak = cv::norm(sums, cv::NORM_INF);
    std::vector<float> warm;
    std::copy_if(sums.begin<float>(), sums.end<float>(), std::back_inserter(warm),
                 [&](float sum) { return sum > kLeastHeat * peak; });
    if (warm.empty()) return Range();
    return Range{UpperMedian(warm), peak};
  });
}

absl::Status Heat::Draw(const Image& image, Range range, std::string_view unit) const {
  constexpr double kMostOpaque = 0.62;
  constexpr double kOpaqueFrom = 0.5;  // Of the scale.
  if (range.peak <= 0) return absl::OkStatus();
  return WithOpenCv([&] {
    cv::Mat canvas = MatOf(image);
    cv::Mat levels = SumsOfHeat(differences_, cells_) / range.peak;
    cv::threshold(levels, levels, kLeastHeat, 0, cv::THRESH_TOZERO);
    cv::pow(levels, PowerOfScale(range), levels);
    cv::resize(levels, levels, canvas.size(), 0, 0, cv::INTER_LINEAR);
    const cv::Mat opacity = cv::min(levels * (kMostOpaque / kOpaqueFrom), kMostOpaque);
    const cv::Mat clearness = 1 - opacity;
    cv::blendLinear(ColoursOfHeat(levels * 255), canvas.clone(), opacity, clearness, canvas);
    DrawHeatScale(canvas, range, unit);
    return absl::OkStatus();
  });
}

absl::StatusOr<bool> ShowSameView(const Image& a, const Image& b) {
  constexpr double kChanged = 20;  // Of 255.
  constexpr double kMostChanged = 0.2;
  constexpr double kLeastCorrelation = 0.5;
  return WithOpenCv([&]() -> absl::StatusOr<bool> {
    const cv::Mat one = SampleOfView(a);
    const cv::Mat other = SampleOfView(b);
    cv::Mat change;
    cv::absdiff(one.reshape(1), other.reshape(1), change);
    return cv::countNonZero(change > kChanged) <=
               kMostChanged * static_cast<double>(change.total()) ||
           EdgesOfView(one).dot(EdgesOfView(other)) >= kLeastCorrelation;
  });
}

}  // namespace viva
