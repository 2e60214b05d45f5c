#include "model/backends/opencv_dnn.h"

#include <fstream>
#include <opencv2/dnn.hpp>
#include <opencv2/objdetect/face.hpp>

#include "core/mutex.h"
#include "model/backends/opencv.h"

namespace viva {
namespace {

// An OpenCV network holds the state of its run, so each thread that uses one at the same time gets
// a copy. All copies are made from one reading of the file. Thread-safe.
template <typename Network>
class NetworkPool {
 public:
  using Make = std::function<Network(const std::vector<uchar>& bytes)>;

  // Makes the first copy, so that a bad graph fails here.
  absl::Status Load(const std::filesystem::path& file, Make make) {
    make_ = std::move(make);
    return WithOpenCv([&] {
      bytes_.resize(std::filesystem::file_size(file));
      std::ifstream(file, std::ios::binary)
          .read(reinterpret_cast<char*>(bytes_.data()), std::ssize(bytes_));
      Release(make_(bytes_));
      return absl::OkStatus();
    });
  }

  // Runs `body(network)` as WithOpenCv does. A copy that throws is not used again.
  auto Use(const auto& body) {
    return WithOpenCv([&] {
      Network network = Acquire();
      auto result = body(network);
      Release(std::move(network));
      return result;
    });
  }

 private:
  Network Acquire() {
    MutexLock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      return make_(bytes_);
    }
    Network network = std::move(idle_.back());
    idle_.pop_back();
    return network;
  }

  void Release(Network network) {
    const MutexLock lock(mutex_);
    idle_.push_back(std::move(network));
  }

  std::vector<uchar> bytes_;
  Make make_;
  Mutex mutex_;
  std::vector<Network> idle_ ABSL_GUARDED_BY(mutex_);
};

cv::Mat ToBlob(const TensorView& input) {
  const std::vector<int> shape(input.shape.begin(), input.shape.end());
  auto* values = const_cast<float*>(input.values);  // OpenCV has no read-only view.
  if (input.is_image) return cv::dnn::blobFromImage(cv::Mat(shape[1], shape[2], CV_32FC3, values));
  return cv::Mat(shape, CV_32F, values);
}

Tensor ToTensor(const cv::Mat& output) {
  cv::Mat floats;
  output.convertTo(floats, CV_32F);
  const float* values = floats.ptr<float>();
  Tensor tensor{.values = {values, values + floats.total()}};
  for (int axis = 0; axis < floats.dims; ++axis) tensor.shape.push_back(floats.size[axis]);
  return tensor;
}

struct OpenCvGraph final : Graph {
  absl::StatusOr<std::vector<Tensor>> Run(std::initializer_list<TensorView> inputs) const override {
    return networks.Use([&](cv::dnn::Net& network) -> absl::StatusOr<std::vector<Tensor>> {
      const cv::Mat blob = ToBlob(*inputs.begin());
      network.setInput(blob, input_name);
      std::vector<cv::Mat> outputs;
      network.forward(outputs, network.getUnconnectedOutLayersNames());
      std::vector<Tensor> tensors;
      for (const cv::Mat& output : outputs) tensors.push_back(ToTensor(output));
      return tensors;
    });
  }

  mutable NetworkPool<cv::dnn::Net> networks;
  std::string input_name;
};

class OpenCvDnn final : public Backend {
 public:
  bool Supports(std::string_view format) const override { return format == "onnx"; }

  absl::StatusOr<GraphPtr> Load(const GraphFile& file, const LoadOptions&) const override {
    auto graph = std::make_shared<OpenCvGraph>();
    graph->input_name = file.input;
    RETURN_IF_ERROR(graph->networks.Load(file.path, [](const std::vector<uchar>& bytes) {
      return cv::dnn::readNetFromONNX(bytes);
    }));
    return graph;
  }
};

}  // namespace

const Backend& OpenCvBackend() {
  static const OpenCvDnn kBackend{};
  return kBackend;
}

absl::StatusOr<YuNet> LoadYuNet(const std::filesystem::path& file, int side, double min_score,
                                double max_overlap) {
  using Detector = cv::Ptr<cv::FaceDetectorYN>;
  const auto pool = std::make_shared<NetworkPool<Detector>>();
  const absl::Status loaded = pool->Load(file, [=](const std::vector<uchar>& bytes) {
    return cv::FaceDetectorYN::create("onnx", bytes, {}, {side, side},
                                      static_cast<float>(min_score),
                                      static_cast<float>(max_overlap));
  });
  RETURN_IF_ERROR(Prefixed(loaded, "cannot load the graph ", file.string(), ": "));
  return [pool](const cv::Mat& pixels) {
    return pool->Use([&](Detector& detector) -> absl::StatusOr<Tensor> {
      cv::Mat rows;
      detector->setInputSize(pixels.size());
      detector->detect(pixels, rows);
      return rows.empty() ? Tensor() : ToTensor(rows);
    });
  };
}

}  // namespace viva
