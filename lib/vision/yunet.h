#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "model/backend.h"
#include "vision/face.h"

namespace cv {
class Mat;
}

namespace viva {

// Runs a YuNet's graph, and decodes its outputs. Thread-safe.
class YuNet {
 public:
  // Of two faces whose intersection over union passes `max_overlap`, the better is kept.
  static absl::StatusOr<YuNet> Of(GraphPtr graph, double min_score, double max_overlap);

  // Set if the graph takes one size alone. Smaller pictures are padded to it.
  std::optional<Size> fixed_size() const { return fixed_size_; }

  // `pixels` are BGR from 0 to 255. The faces come best first, with their places in pixels.
  absl::StatusOr<std::vector<Face>> Find(const cv::Mat& pixels) const;

 private:
  GraphPtr graph_;
  std::vector<std::size_t> outputs_;  // For each stride: classes, objectness, boxes and landmarks.
  std::optional<Size> fixed_size_;
  double min_score_ = 0;
  double max_overlap_ = 0;
};

}  // namespace viva
