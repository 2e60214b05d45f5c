#include "vision/face_detector.h"

#include <cmath>
#include <opencv2/imgproc.hpp>
#include <opencv2/objdetect/face.hpp>

#include "vision/opencv.h"

namespace viva {
namespace {

using Network = cv::Ptr<cv::FaceDetectorYN>;

// The frame's size, shrunk if need be and never enlarged.
Size Fitted(Size frame, int max_long_side) {
  const double scale =
      std::min(1.0, static_cast<double>(max_long_side) / std::max(frame.width, frame.height));
  const auto scaled = [&](int side) { return std::max<int>(1, std::lround(side * scale)); };
  return {scaled(frame.width), scaled(frame.height)};
}

// A row is left, top, width, height, the landmarks and the score, in pixels of the input.
Face ToFace(const float* row, Size input) {
  const auto x = [&](double pixels) { return pixels / input.width; };
  const auto y = [&](double pixels) { return pixels / input.height; };
  Face face{row[14], {x(row[0]), y(row[1]), x(row[0] + row[2]), y(row[1] + row[3])}};
  for (std::size_t i = 0; i < face.landmarks.size(); ++i)
    face.landmarks[i] = {x(row[4 + 2 * i]), y(row[5 + 2 * i])};
  return face;
}

class YuNet final : public FaceDetector {
 public:
  YuNet(std::unique_ptr<NetworkPool<Network>> networks, int max_long_side)
      : networks_(std::move(networks)), max_long_side_(max_long_side) {}

  absl::StatusOr<std::vector<Face>> Find(const Frame& frame) const override {
    const Size shown{frame.width(), frame.height()};
    const Size input = Fitted(shown, max_long_side_);
    constexpr float kLevel = 1.0F / 255;  // It takes BGR from 0 to 255.
    ASSIGN_OR_RETURN(const Planes planes, frame.ToPlanes());
    return networks_->Use([&](Network& network) -> absl::StatusOr<std::vector<Face>> {
      cv::Mat image(input.height, input.width, CV_32FC3);
      Preprocess({planes, shown}, {.stretch = input, .deviation = {kLevel, kLevel, kLevel}},
                 {image.ptr<float>(), 3 * image.total()});
      cv::cvtColor(image, image, cv::COLOR_RGB2BGR);
      cv::Mat rows;
      network->setInputSize(image.size());
      network->detect(image, rows);
      if (!rows.empty() && !cv::checkRange(rows))
        return FunctionError("the graph gave numbers that are not finite");

      std::vector<Face> faces;
      for (int i = 0; i < rows.rows; ++i) {
        const Face face = ToFace(rows.ptr<float>(i), input);
        // The input is padded, and a box may lie wholly in the padding.
        if (const Box box = Clipped(face.box); box.x1 < box.x2 && box.y1 < box.y2)
          faces.push_back(face);
      }
      return faces;
    });
  }

 private:
  std::unique_ptr<NetworkPool<Network>> networks_;
  int max_long_side_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FaceDetector>> FaceDetector::Load(const ModelPackage& package) {
  const auto settings = std::get<FaceDetectorSettings>(package.settings);
  const auto make = [settings, floor = package.score_floor](const std::vector<uchar>& graph) {
    return cv::FaceDetectorYN::create(
        "onnx", graph, {}, {settings.max_long_side, settings.max_long_side},
        static_cast<float>(floor), static_cast<float>(settings.max_overlap));
  };
  ASSIGN_OR_RETURN(auto networks, NetworkPool<Network>::Load(package.main_graph().file, make));
  return std::make_unique<YuNet>(std::move(networks), settings.max_long_side);
}

}  // namespace viva
