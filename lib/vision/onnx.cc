#include "vision/onnx.h"

#include <opencv2/dnn.hpp>

#include "vision/opencv.h"

namespace viva {
namespace {

using Networks = NetworkPool<cv::dnn::Net>;

Tensor Copy(const cv::Mat& output) {
  cv::Mat floats;
  output.convertTo(floats, CV_32F);
  const float* values = floats.ptr<float>();
  Tensor tensor{.values = {values, values + floats.total()}};
  for (int axis = 0; axis < floats.dims; ++axis) tensor.shape.push_back(floats.size[axis]);
  return tensor;
}

std::vector<Tensor> Forward(cv::dnn::Net& network, const cv::Mat& input, const std::string& name) {
  network.setInput(input, name);
  std::vector<cv::Mat> outputs;
  network.forward(outputs, network.getUnconnectedOutLayersNames());
  std::vector<Tensor> tensors;
  for (const cv::Mat& output : outputs) tensors.push_back(Copy(output));
  return tensors;
}

absl::StatusOr<std::unique_ptr<Networks>> LoadNetworks(const Graph& graph) {
  return Networks::Load(
      graph.file, [](const std::vector<uchar>& bytes) { return cv::dnn::readNetFromONNX(bytes); });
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
      return Forward(network, cv::dnn::blobFromImages(each), input_);
    });
  }

 private:
  std::unique_ptr<Networks> networks_;
  std::string input_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ModelRunner>> LoadOnnx(const Graph& graph) {
  ASSIGN_OR_RETURN(auto networks, LoadNetworks(graph));
  return std::make_unique<Onnx>(std::move(networks), graph.input);
}

absl::StatusOr<TensorGraph> LoadOnnxGraph(const Graph& graph) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Networks> networks, LoadNetworks(graph));
  return [networks, name = graph.input](std::initializer_list<const Tensor*> inputs) {
    const Tensor& input = **inputs.begin();
    return networks->Use([&](cv::dnn::Net& network) -> absl::StatusOr<std::vector<Tensor>> {
      const std::vector<int> shape(input.shape.begin(), input.shape.end());
      return Forward(network, cv::Mat(shape, CV_32F, const_cast<float*>(input.values.data())),
                     name);
    });
  };
}

}  // namespace viva
