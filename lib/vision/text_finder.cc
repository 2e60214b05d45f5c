#include "vision/text_finder.h"

#include <algorithm>
#include <cmath>

#include "model/postprocess.h"
#include "vision/opencv.h"

namespace viva {
namespace {

constexpr int kStride = 32;  // The network halves its input five times.
constexpr float kThinnestCore = 3;
constexpr std::size_t kMostRegions = 1000;

Size InputSize(Size frame, int max_long_side) {
  const double scale =
      std::min(1.0, static_cast<double>(max_long_side) / std::max(frame.width, frame.height));
  const auto side = [&](int pixels) {
    return kStride * std::max<int>(1, std::lround(pixels * scale / kStride));
  };
  return {side(frame.width), side(frame.height)};
}

double MeanWithin(const cv::Mat& probabilities, const std::vector<cv::Point>& outline) {
  const cv::Rect bounds = cv::boundingRect(outline);
  cv::Mat inside = cv::Mat::zeros(bounds.size(), CV_8U);
  cv::fillPoly(inside, std::vector(1, outline), 1, cv::LINE_8, 0, -bounds.tl());
  return cv::mean(probabilities(bounds), inside)[0];
}

// The model marks only the core of each line, which `growth` takes back out to its edges.
TextRegion Grown(cv::RotatedRect core, double growth, Size input) {
  const auto margin =
      static_cast<float>(growth * core.size.area() / (core.size.width + core.size.height));
  core.size += cv::Size2f(margin, margin);
  std::array<cv::Point2f, 4> corners;
  core.points(corners.data());
  // The corners run clockwise, so the top edge is the one that heads most to the right.
  const auto heading = [&](std::size_t i) {
    const cv::Point2f edge = corners[(i + 1) % 4] - corners[i];
    return edge.x / cv::norm(edge);
  };
  const std::size_t first = std::ranges::max(std::array<std::size_t, 4>{0, 1, 2, 3}, {}, heading);
  TextRegion region;
  for (std::size_t i = 0; i < 4; ++i) {
    const cv::Point2f corner = corners[(first + i) % 4];
    region[i] = {(corner.x + 0.5F) / input.width, (corner.y + 0.5F) / input.height};
  }
  return region;
}

}  // namespace

absl::StatusOr<std::vector<TextRegion>> TextFinder::Find(const Frame& frame) const {
  const Size input = InputSize(SizeOf(frame), settings.max_long_side);
  ASSIGN_OR_RETURN(Planes planes, frame.ToPlanes());
  Preprocessing how{.stretch = input, .mean = settings.mean, .deviation = settings.deviation};
  std::swap(planes.to_rgb[0], planes.to_rgb[2]);  // The model takes BGR.
  std::ranges::reverse(how.mean);
  std::ranges::reverse(how.deviation);
  std::vector<float> pixels(std::size_t{3} * input.width * input.height);
  Preprocess({planes, SizeOf(frame)}, how, pixels);
  ASSIGN_OR_RETURN(auto outputs, graph->Run({TensorView::OfImage(pixels.data(), input)}));
  RETURN_IF_ERROR(CheckOutput(outputs, 0, {1, 1, input.height, input.width}));

  return WithOpenCv([&]() -> absl::StatusOr<std::vector<TextRegion>> {
    const cv::Mat probabilities(input.height, input.width, CV_32F, outputs[0].values.data());
    std::vector<std::vector<cv::Point>> outlines;
    cv::findContours(probabilities > settings.pixel_threshold, outlines, cv::RETR_EXTERNAL,
                     cv::CHAIN_APPROX_SIMPLE);
    std::vector<TextRegion> regions;
    for (const std::vector<cv::Point>& outline : outlines) {
      const cv::RotatedRect core = cv::minAreaRect(outline);
      if (std::min(core.size.width, core.size.height) >= kThinnestCore &&
          MeanWithin(probabilities, outline) >= min_score && regions.size() < kMostRegions) {
        regions.push_back(Grown(core, settings.growth, input));
      }
    }
    return regions;
  });
}

}  // namespace viva
