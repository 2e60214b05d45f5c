#include "vision/onnx.h"

#include <opencv2/dnn.hpp>

#include "vision/opencv.h"

namespace viva {
namespace {

using Networks = NetworkPool<cv::dnn::Net>;

Tensor Copy(const cv::Mat& output) {
  cv::Mat floats;
  output.convertTo(floats, CV_32F);
  const cv::MatShape shape = floats.shape();
  const float* values = floats.ptr<float>();
  return {{shape.begin(), shape.end()}, {values, values + floats.total()}};
}

class Onnx final : public ModelRunner {
 public:
  Onnx(std::unique_ptr<Networks> networks, std::string input)
      : networks_(std::move(networks)), input_(std::move(input)) {}

  absl::StatusOr<std::vector<Tensor>> Run(std::span<float> images, int count, int height,
                                          int width) override {
    return networks_->Use([&](cv::dnn::Net& network) -> absl::StatusOr<std::vector<Tensor>> {
      const cv::Mat stacked(count * height, width, CV_32FC3, images.data());
      std::vector<cv::Mat> each;
      for (int i = 0; i < count; ++i)
        each.push_back(stacked.rowRange(i * height, (i + 1) * height));
      network.setInput(cv::dnn::blobFromImages(each), input_);
      std::vector<cv::Mat> outputs;
      network.forward(outputs, network.getUnconnectedOutLayersNames());
      std::vector<Tensor> tensors;
      for (const cv::Mat& output : outputs) tensors.push_back(Copy(output));
      return tensors;
    });
  }

 private:
  std::unique_ptr<Networks> networks_;
  std::string input_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ModelRunner>> LoadOnnx(const Graph& graph) {
  const auto make = [](const std::vector<uchar>& bytes) { return cv::dnn::readNetFromONNX(bytes); };
  ASSIGN_OR_RETURN(auto networks, Networks::Load(graph.file, make));
  return std::make_unique<Onnx>(std::move(networks), graph.input);
}

}  // namespace viva
