#include "vision/edits.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <opencv2/imgproc.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/images.h"
#include "core/names.h"
#include "vision/image_frame.h"
#include "vision/opencv.h"
#include "vision/overlays.h"

namespace viva {
namespace {

using Numbers = std::vector<double>;

constexpr double kLongestSide = 8192;

absl::Status TidyCrop(Numbers& box) {
  for (double& corner : box) {
    // As with detections, a corner that lies a whole frame out is in pixels.
    if (corner < -1 || corner > 2)
      return QueryError("its corners are fractions of the image, from 0 to 1, but one is ", corner);
    corner = std::clamp(corner, 0.0, 1.0);
  }
  if (box[0] >= box[2] || box[1] >= box[3]) box.clear();
  return absl::OkStatus();
}

cv::Mat Crop(const cv::Mat& image, const Numbers& box) {
  const auto range = [](double begin, double end, int pixels) {
    const int first = std::min<int>(std::lround(begin * pixels), pixels - 1);
    return cv::Range(first, std::max<int>(first + 1, std::lround(end * pixels)));
  };
  return image(range(box[1], box[3], image.rows), range(box[0], box[2], image.cols));
}

absl::Status TidyResize(Numbers& size) {
  const auto fits = [](double side) {
    return side >= 1 && side <= kLongestSide && side == std::floor(side);
  };
  if (std::ranges::all_of(size, fits)) return absl::OkStatus();
  return QueryError("its width and height are whole pixels, from 1 to ", kLongestSide);
}

cv::Mat Resize(const cv::Mat& image, const Numbers& sides) {
  const cv::Size size(static_cast<int>(sides[0]), static_cast<int>(sides[1]));
  const bool shrinks = size.width <= image.cols && size.height <= image.rows;
  cv::Mat resized;
  cv::resize(image, resized, size, 0, 0, shrinks ? cv::INTER_AREA : cv::INTER_LINEAR_EXACT);
  return resized;
}

absl::Status TidyRotate(Numbers& degrees) {
  degrees[0] = std::fmod(std::fmod(degrees[0], 360) + 360, 360);
  return absl::OkStatus();
}

// Clockwise, onto a canvas that holds all of it.
cv::Mat Rotate(const cv::Mat& image, const Numbers& degrees) {
  if (degrees[0] == 0) return image;
  cv::Mat turned;
  if (std::fmod(degrees[0], 90) == 0) {
    constexpr std::array kTurns = {cv::ROTATE_90_CLOCKWISE, cv::ROTATE_180,
                                   cv::ROTATE_90_COUNTERCLOCKWISE};
    cv::rotate(image, turned, kTurns.at(static_cast<std::size_t>(degrees[0] / 90) - 1));
    return turned;
  }
  const double c = std::cos(degrees[0] * std::numbers::pi / 180);
  const double s = std::sin(degrees[0] * std::numbers::pi / 180);
  const double width = std::ceil(std::abs(c) * image.cols + std::abs(s) * image.rows);
  const double height = std::ceil(std::abs(s) * image.cols + std::abs(c) * image.rows);
  CV_Check(width, std::max(width, height) <= 2 * kLongestSide, "the turned image is too large");
  const double x = (image.cols - 1) / 2.0;
  const double y = (image.rows - 1) / 2.0;
  const cv::Matx23d turn(c, -s, (width - 1) / 2 - c * x + s * y,  //
                         s, c, (height - 1) / 2 - s * x - c * y);
  cv::warpAffine(image, turned, turn, {static_cast<int>(width), static_cast<int>(height)});
  return turned;
}

absl::Status TidyThreshold(Numbers& level) {
  if (level[0] >= 0 && level[0] <= 255) return absl::OkStatus();
  return QueryError("its level lies between 0 and 255, not at ", level[0]);
}

cv::Mat Threshold(const cv::Mat& image, const Numbers& level) {
  cv::Mat grey;
  cv::cvtColor(image, grey, cv::COLOR_RGB2GRAY);
  cv::threshold(grey, grey, level[0], 255, cv::THRESH_BINARY);
  cv::Mat rgb;
  cv::cvtColor(grey, rgb, cv::COLOR_GRAY2RGB);
  return rgb;
}

absl::Status TidyGrid(Numbers& cells) {
  return cells[0] >= 1 && cells[0] <= 100 ? absl::OkStatus()
                                          : QueryError("it has from 1 to 100 cells");
}

absl::Status TidyDrawing(Numbers& points) {
  const auto is_near = [](double place) { return place >= -1 && place <= 2; };
  if (points.size() >= 4 && points.size() % 2 == 0 && std::ranges::all_of(points, is_near))
    return absl::OkStatus();
  return QueryError("it takes points in fractions of the image");
}

struct Operation {
  std::string_view name;
  std::optional<std::size_t> numbers;      // How many it takes, if that is fixed.
  absl::Status (*tidy)(Numbers& numbers);  // It leaves none if no pixel would be left.
  cv::Mat (*apply)(const cv::Mat& image, const Numbers& numbers);
};

constexpr auto kOperations =
    std::to_array<Operation>({{"crop", 4, TidyCrop, Crop},
                              {"resize", 2, TidyResize, Resize},
                              {"rotate", 1, TidyRotate, Rotate},
                              {"threshold", 1, TidyThreshold, Threshold},
                              {"grid", 1, TidyGrid, DrawGrid},
                              {"draw", std::nullopt, TidyDrawing, DrawShape}});

absl::StatusOr<const Operation*> Check(std::string_view name, Numbers& numbers) {
  const Operation* operation = FindNamed(kOperations, name);
  if (!operation || numbers.size() != operation->numbers.value_or(numbers.size()))
    return QueryError("there is no image operation \"", name, "\" of so many numbers");
  if (!std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); }))
    return QueryError(name, " takes finite numbers");
  RETURN_IF_ERROR(Prefixed(operation->tidy(numbers), name, ": "));
  return operation;
}

absl::StatusOr<cv::Mat> Apply(const cv::Mat& image, std::string_view edit) {
  const std::vector<std::string_view> parts =
      absl::StrSplit(edit, absl::ByAnyChar("(,)"), absl::SkipEmpty());
  Numbers numbers;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (!absl::SimpleAtod(parts[i], &numbers.emplace_back())) numbers.back() = NAN;
  }
  ASSIGN_OR_RETURN(const Operation* operation, Check(parts.empty() ? "" : parts[0], numbers));
  if (numbers.empty()) return QueryError(edit, " leaves no pixel");
  return operation->apply(image, numbers);
}

// A frame's crops come one after the other, and a signal looks back at the frame that it just had.
absl::StatusOr<Image> PixelsOf(const FramePtr& frame) {
  thread_local std::weak_ptr<const Frame> last;
  thread_local Image pixels;
  if (last.lock() != frame) {
    ASSIGN_OR_RETURN(pixels, frame->ToImage());
    last = frame;
  }
  return pixels;
}

}  // namespace

absl::StatusOr<std::string> WriteEdit(std::string_view name, std::span<const double> given) {
  // Digits beyond these move no pixel, and would keep equal crops from sharing results.
  Numbers numbers;
  for (const double number : given) numbers.push_back(std::round(number * 1e6) / 1e6 + 0.0);
  RETURN_IF_ERROR(Check(name, numbers).status());
  if (numbers.empty()) return "";
  const auto write = [](std::string* out, double x) { absl::StrAppendFormat(out, "%.9g", x); };
  return absl::StrCat(name, "(", absl::StrJoin(numbers, ",", write), ")");
}

absl::StatusOr<FramePtr> ApplyEdits(const FramePtr& frame, std::string_view edits) {
  const std::optional<std::string_view> rest = EditsAfter(edits, frame->edits());
  if (!rest) return MediaError("cannot make ", edits, " from the stored ", frame->edits());
  if (rest->empty()) return frame;
  ASSIGN_OR_RETURN(const Image source, PixelsOf(frame));
  return WithOpenCv([&]() -> absl::StatusOr<FramePtr> {
    cv::Mat image = MatOf(source);
    for (const std::string_view edit : absl::StrSplit(*rest, ' ')) {
      ASSIGN_OR_RETURN(image, Apply(image, edit));
    }
    const Image edited = BlankImage({image.cols, image.rows});
    image.copyTo(MatOf(edited));
    return FrameOf(edited, std::string(edits));
  });
}

}  // namespace viva
