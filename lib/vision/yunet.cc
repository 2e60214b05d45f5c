#include "vision/yunet.h"

#include <cmath>

#include "model/postprocess.h"
#include "vision/opencv.h"
#include "vision/suppression.h"

namespace viva {
namespace {

// The network predicts a face for each cell of three grids, whose cells have these sides.
constexpr auto kGridStrides = std::to_array({8, 16, 32});
constexpr auto kGridOutputs = std::to_array<std::pair<std::string_view, int>>(
    {{"cls", 1}, {"obj", 1}, {"bbox", 4}, {"kps", 10}});

// The box's centre and the landmarks are given in cells from this cell, and the box's sides as
// logarithms.
Face FaceInCell(cv::Point cell, double stride, const float* box, const float* landmarks) {
  const double x = (cell.x + double{box[0]}) * stride;
  const double y = (cell.y + double{box[1]}) * stride;
  const double half_width = std::exp(double{box[2]}) * stride / 2;
  const double half_height = std::exp(double{box[3]}) * stride / 2;
  Face face{.box = {x - half_width, y - half_height, x + half_width, y + half_height}};
  for (std::size_t i = 0; i < face.landmarks.size(); ++i) {
    face.landmarks[i] = {(cell.x + double{landmarks[2 * i]}) * stride,
                         (cell.y + double{landmarks[2 * i + 1]}) * stride};
  }
  return face;
}

std::vector<Face> SuppressOverlappingFaces(std::vector<Face> faces, double max_overlap) {
  return SuppressRepeats(std::move(faces), [&](const Face& better, const Face& next) {
    return Iou(better.box, next.box) > max_overlap;
  });
}

}  // namespace

absl::StatusOr<YuNet> YuNet::Of(GraphPtr graph, double min_score, double max_overlap) {
  YuNet network;
  const GraphHeader header = graph->header();
  for (const int stride : kGridStrides) {
    for (const auto& [kind, width] : kGridOutputs) {
      const std::string name = absl::StrCat(kind, "_", stride);
      const auto found = std::ranges::find(header.output_names, name);
      if (found == header.output_names.end())
        return FunctionError("the graph is no YuNet: it has no output ", name);
      network.outputs_.push_back(found - header.output_names.begin());
    }
  }
  if (const auto& shape = header.input_shape; shape.size() == 4 && shape[2] > 0 && shape[3] > 0)
    network.fixed_size_ = Size{static_cast<int>(shape[3]), static_cast<int>(shape[2])};
  network.graph_ = std::move(graph);
  network.min_score_ = min_score;
  network.max_overlap_ = max_overlap;
  return network;
}

absl::StatusOr<std::vector<Face>> YuNet::Find(const cv::Mat& pixels) const {
  const auto whole_cells = [](int side) {
    return (side + kGridStrides.back() - 1) / kGridStrides.back() * kGridStrides.back();
  };
  const Size size = fixed_size_.value_or(Size{whole_cells(pixels.cols), whole_cells(pixels.rows)});
  cv::Mat padded = cv::Mat::zeros(size.height, size.width, CV_32FC3);
  pixels.convertTo(padded(cv::Rect({}, pixels.size())), CV_32F);
  ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                   graph_->Run({TensorView::OfImage(padded.ptr<float>(), size)}));

  std::vector<Face> faces;
  auto next_output = outputs_.begin();
  for (const int stride : kGridStrides) {
    const std::int64_t columns = size.width / stride;
    const std::int64_t cells = columns * (size.height / stride);
    std::array<const float*, kGridOutputs.size()> values{};
    for (std::size_t i = 0; i < values.size(); ++i, ++next_output) {
      RETURN_IF_ERROR(CheckOutput(outputs, *next_output, {1, cells, kGridOutputs[i].second}));
      values[i] = outputs[*next_output].values.data();
    }
    const auto [classes, objectness, boxes, landmarks] = values;
    for (std::int64_t i = 0; i < cells; ++i) {
      const float score =
          std::sqrt(std::clamp(classes[i], 0.0F, 1.0F) * std::clamp(objectness[i], 0.0F, 1.0F));
      if (score < min_score_) continue;
      const cv::Point cell(static_cast<int>(i % columns), static_cast<int>(i / columns));
      faces.push_back(FaceInCell(cell, stride, boxes + 4 * i, landmarks + 10 * i));
      faces.back().score = score;
    }
  }
  return SuppressOverlappingFaces(std::move(faces), max_overlap_);
}

}  // namespace viva
