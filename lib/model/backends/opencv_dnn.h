#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "model/backend.h"

namespace cv {
class Mat;
}

namespace viva {

// Runs ONNX graphs that have one input, on the CPU.
const Backend& OpenCvBackend();

// Finds faces in BGR pixels from 0 to 255. Each row of the result is left, top, width, height, five
// landmarks and the score. OpenCV runs a YuNet and decodes its outputs in one call, so this is no
// Graph. Thread-safe.
using YuNet = std::function<absl::StatusOr<Tensor>(const cv::Mat& pixels)>;

absl::StatusOr<YuNet> LoadYuNet(const std::filesystem::path& file, int side, double min_score,
                                double max_overlap);

}  // namespace viva
