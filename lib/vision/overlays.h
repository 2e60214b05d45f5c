#pragma once

#include <opencv2/core.hpp>
#include <vector>

// What `preview` draws, each on a copy of the image. For this layer alone.

namespace viva {

// So many cells each way, with their fractions written at the edges.
cv::Mat DrawGrid(const cv::Mat& image, const std::vector<double>& cells);

// A line or a tinted zone, from x and y in turn.
cv::Mat DrawShape(const cv::Mat& image, const std::vector<double>& points);

}  // namespace viva
