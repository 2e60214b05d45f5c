#include "vision/overlays.h"

#include <algorithm>
#include <cmath>
#include <opencv2/imgproc.hpp>

#include "absl/strings/str_format.h"

namespace viva {

cv::Mat DrawGrid(const cv::Mat& image, const std::vector<double>& cells) {
  const cv::Scalar white = cv::Scalar::all(255);
  const double scale = std::max(image.cols, image.rows) / 1200.0;
  const int margin = static_cast<int>(std::lround(30 * scale));
  cv::Mat lines = image.clone();
  for (int i = 1; i < cells[0]; ++i) {
    const double share = i / cells[0];
    const cv::Point at(static_cast<int>(share * image.cols), static_cast<int>(share * image.rows));
    cv::line(lines, {at.x, 0}, {at.x, image.rows}, white);
    cv::line(lines, {0, at.y}, {image.cols, at.y}, white);
    for (const cv::Point corner : {cv::Point(at.x + 2, margin), cv::Point(2, at.y - 2)})
      cv::putText(lines, absl::StrFormat("%g", share), corner, cv::FONT_HERSHEY_SIMPLEX, scale,
                  white, 1, cv::LINE_AA);
  }
  cv::addWeighted(lines, 0.7, image, 0.3, 0, lines);
  return lines;
}

cv::Mat DrawShape(const cv::Mat& image, const std::vector<double>& points) {
  std::vector<cv::Point> corners;
  for (std::size_t i = 0; i < points.size(); i += 2)
    corners.emplace_back(std::lround(points[i] * image.cols),
                         std::lround(points[i + 1] * image.rows));
  const bool is_zone = corners.size() > 2;
  const cv::Scalar colour = is_zone ? cv::Scalar(0, 200, 255) : cv::Scalar(255, 220, 0);
  cv::Mat drawn = image.clone();
  if (is_zone) {
    cv::fillPoly(drawn, std::vector<std::vector<cv::Point>>{corners}, colour);
    cv::addWeighted(drawn, 0.25, image, 0.75, 0, drawn);
  }
  cv::polylines(drawn, corners, is_zone, colour,
                std::max(2, std::max(image.cols, image.rows) / 200), cv::LINE_AA);
  return drawn;
}

}  // namespace viva
