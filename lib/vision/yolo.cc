#include "vision/yolo.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "core/shapes.h"
#include "vision/opencv.h"
#include "vision/suppression.h"

namespace viva {
namespace {

constexpr double kLetterboxGrey = 114;
constexpr std::size_t kMostYoloBoxes = 300;

// Whether so many places are the cells of the grids that YOLOs have, at strides from 4 to 64.
bool AreGridCells(std::int64_t places, Size size) {
  for (const int finest : {4, 8, 16}) {
    std::int64_t cells = 0;
    for (int stride = finest; stride <= 64; stride *= 2) {
      cells +=
          std::int64_t{(size.width + stride - 1) / stride} * ((size.height + stride - 1) / stride);
      if (stride >= 32 && cells == places) return true;
    }
  }
  return false;
}

// The best class of each row. A row is a box's centre and size, the box's own score if `objectness`
// is set, and then a score for each class.
std::vector<Candidate> BestClassOfEach(const cv::Mat& rows, int classes, bool objectness,
                                       double floor) {
  std::vector<Candidate> found;
  for (int i = 0; i < rows.rows; ++i) {
    const float* row = rows.ptr<float>(i);
    const float* first = row + (objectness ? 5 : 4);
    const float* best = std::max_element(first, first + classes);
    const float score = objectness ? row[4] * *best : *best;
    if (score < floor) continue;
    found.push_back(
        {static_cast<int>(best - first),
         score,
         {row[0] - row[2] / 2, row[1] - row[3] / 2, row[0] + row[2] / 2, row[1] + row[3] / 2}});
  }
  return found;
}

std::vector<Candidate> Suppress(std::vector<Candidate> all, double max_overlap) {
  const auto repeats = [&](const Candidate& better, const Candidate& next) {
    return better.label == next.label && Iou(better.box, next.box) > max_overlap;
  };
  return SuppressRepeats(std::move(all), repeats, kMostYoloBoxes);
}

absl::StatusOr<std::vector<Candidate>> CandidatesIn(const Tensor& output,
                                                    const ModelFileSettings& settings,
                                                    double floor) {
  const std::vector<std::int64_t>& shape = output.shape;
  const int classes = static_cast<int>(settings.labels.size());
  const auto fits = [&](std::int64_t width, std::int64_t needed) {
    return settings.has_extras ? width >= needed : width == needed;
  };
  const auto misfit = [&] {
    return FunctionError("its output is [", absl::StrJoin(shape, ", "),
                         "], which is that of no YOLO with ", classes, " labels and an input of ",
                         settings.size.width, "x", settings.size.height);
  };
  if (shape.size() != 3 || shape[0] != 1) return misfit();
  const cv::Mat rows(static_cast<int>(shape[1]), static_cast<int>(shape[2]), CV_32F,
                     const_cast<float*>(output.values.data()));
  if (AreGridCells(shape[2], settings.size) && fits(shape[1], 4 + classes))
    return Suppress(BestClassOfEach(rows.t(), classes, false, floor), settings.max_overlap);
  constexpr int kAnchorsACell = 3;  // In YOLOv5, whose masks take 32 numbers more.
  if (shape[1] % kAnchorsACell == 0 && AreGridCells(shape[1] / kAnchorsACell, settings.size) &&
      (shape[2] == 5 + classes || shape[2] == 5 + classes + 32))
    return Suppress(BestClassOfEach(rows, classes, true, floor), settings.max_overlap);

  // A YOLO that needs no suppression gives corners, a score and a class.
  if (!fits(shape[2], 6)) return misfit();
  std::vector<Candidate> found;
  for (int i = 0; i < rows.rows; ++i) {
    const float* row = rows.ptr<float>(i);
    if (row[4] < floor) continue;
    if (row[5] < 0 || row[5] >= static_cast<float>(classes) || row[5] != std::floor(row[5]))
      return misfit();
    found.push_back({static_cast<int>(row[5]), row[4], {row[0], row[1], row[2], row[3]}});
  }
  return Suppress(std::move(found), 1);
}

}  // namespace

absl::StatusOr<Letterbox> Letterbox::Of(const Frame& frame, Size size) {
  ASSIGN_OR_RETURN(const Image image, frame.ToImage());
  return WithOpenCv([&]() -> absl::StatusOr<Letterbox> {
    const double scale = std::min(1.0 * size.width / image.width, 1.0 * size.height / image.height);
    const cv::Size scaled(std::max(1, cvRound(scale * image.width)),
                          std::max(1, cvRound(scale * image.height)));
    const cv::Rect within({(size.width - scaled.width) / 2, (size.height - scaled.height) / 2},
                          scaled);
    cv::Mat canvas(size.height, size.width, CV_8UC3, cv::Scalar::all(kLetterboxGrey));
    // YOLOs are trained on this filter, which does not smooth as it shrinks.
    cv::resize(MatOf(image), canvas(within), scaled, 0, 0, cv::INTER_LINEAR);
    Letterbox boxed{std::vector<float>(3 * canvas.total()),
                    {1.0 * within.x, 1.0 * within.y, within.x + scale * image.width,
                     within.y + scale * image.height}};
    canvas.convertTo(cv::Mat(canvas.size(), CV_32FC3, boxed.pixels.data()), CV_32F, 1.0 / 255);
    return boxed;
  });
}

absl::StatusOr<std::vector<Detection>> ReadYolo(const Tensor& output,
                                                const ModelFileSettings& settings, const Box& frame,
                                                double floor) {
  ASSIGN_OR_RETURN(const std::vector<Candidate> candidates,
                   WithOpenCv([&] { return CandidatesIn(output, settings, floor); }));
  const auto x = [&](double pixel) {
    return std::clamp((pixel - frame.x1) / (frame.x2 - frame.x1), 0.0, 1.0);
  };
  const auto y = [&](double pixel) {
    return std::clamp((pixel - frame.y1) / (frame.y2 - frame.y1), 0.0, 1.0);
  };
  std::vector<Detection> found;
  for (const auto& [label, score, box] : candidates)
    found.push_back({settings.labels[label], score, {x(box.x1), y(box.y1), x(box.x2), y(box.y2)}});
  return found;
}

}  // namespace viva
